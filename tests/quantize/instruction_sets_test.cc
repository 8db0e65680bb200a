// The integer kernels on each instruction set, against the nodes as written.
#include <hwy/targets.h>

#include "onnxrun/testing.h"

namespace onnxrun {
namespace {

class IntegerKernels : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, IntegerKernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

Tensor scattered_bytes(DType dtype, const Shape& shape) {
  Tensor bytes = Tensor::uninitialized(dtype, shape);
  for (int64_t i = 0; i < bytes.size(); ++i)
    static_cast<uint8_t*>(bytes.raw())[i] = static_cast<uint8_t>(i * i * 37 % 257);
  return bytes;
}

void expect_as_written(const GraphBuilder& g, const Tensor& x, Tolerance tolerance) {
  const Model model = g.build();
  EXPECT_THAT(Session(model).run({{"x", x}}).at("y"),
              IsClose(Session(model, {.optimize = false}).run({{"x", x}}).at("y"), tolerance));
}

TEST_P(IntegerKernels, Convolve) {
  for (const int64_t groups : {1, 37}) {
    GraphBuilder g;
    g.output("y", g.QLinearConv({.x = g.input<uint8_t>("x", {1, 37, 9, 7}),
                                 .x_scale = 0.5,
                                 .x_zero_point = 120,
                                 .w = scattered_bytes(DType::Int8, {37, 37 / groups, 3, 3}),
                                 .w_scale = 0.25,
                                 .w_zero_point = 3,
                                 .y_scale = groups == 1 ? 256 : 32,
                                 .y_zero_point = Tensor::scalar<int8_t>(-5),
                                 .group = groups,
                                 .pads = {1, 1, 1, 1}}));
    expect_as_written(g, scattered_bytes(DType::UInt8, {1, 37, 9, 7}), {.rtol = 0, .atol = 0});
  }
}

// Without VNNI, none of these weights can saturate a sum of two products, or a few, or most.
TEST_P(IntegerKernels, SumExactlyHoweverManyWeightsAreLarge) {
  for (const int64_t large : {0, 8, 70}) {
    for (const int64_t rows : {1, 2, 3, 4, 11}) {
      Tensor w = scattered_bytes(DType::Int8, {70, 37});
      for (int64_t i = 0; i < w.size(); ++i) {
        int8_t& weight = w.data<int8_t>()[i];
        weight = static_cast<int8_t>(i / 37 >= large ? weight / 2 : i % 37 % 2 == 0 ? 127 : -128);
      }
      GraphBuilder g;
      g.output("y", g.MatMulInteger({.A = g.input<uint8_t>("x", {rows, 70}),
                                     .B = w,
                                     .a_zero_point = 7,
                                     .b_zero_point = 3}));
      Tensor x = scattered_bytes(DType::UInt8, {rows, 70});
      std::fill_n(x.data<uint8_t>(), 35, 255);
      std::vector<int32_t> sums(rows * 37);
      for (int64_t i = 0; i < rows * 37; ++i) {
        for (int64_t k = 0; k < 70; ++k)
          sums[i] +=
              (x.data<uint8_t>()[i / 37 * 70 + k] - 7) * (w.data<int8_t>()[k * 37 + i % 37] - 3);
      }
      EXPECT_THAT(Session(g.build()).run({{"x", x}}).at("y"),
                  IsExactly(Tensor::of({rows, 37}, sums)));
    }
  }
}

TEST_P(IntegerKernels, MultiplyBlocks) {
  for (const int64_t bits : {2, 4, 8}) {
    for (const int64_t level : {0, 4}) {
      for (const int64_t rows : {1, 7}) {
        GraphBuilder g;
        g.output("y",
                 g.MatMulNBits({.A = g.input<float>("x", {rows, 64}),
                                .B = scattered_bytes(DType::UInt8, {37, 2, 4 * bits}),
                                .scales = scattered_bytes(DType::Int8, {37, 2}).to(DType::Float32),
                                .K = 64,
                                .N = 37,
                                .accuracy_level = level,
                                .bits = bits,
                                .block_size = 32}));
        // Whole numbers that reach 127 in each block are their own codes.
        Tensor x = scattered_bytes(DType::Int8, {rows, 64}).to(DType::Float32);
        for (int64_t i = 0; i < x.size(); ++i)
          x.data<float>()[i] = i % 32 == 0 ? 127 : std::max(x.data<float>()[i], -127.0F);
        expect_as_written(g, x, {.rtol = 1e-5, .atol = 4});
      }
    }
  }
}

}  // namespace
}  // namespace onnxrun
