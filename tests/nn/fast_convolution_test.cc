// Each fast method, on each instruction set, against the plain kernel in float64.
#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "onnxrun/testing.h"
#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_plain.h"
#include "runtime/core/parallel.h"
#include "tests/support/varied.h"

namespace onnxrun::ops {
namespace {

class FastConvolution : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, FastConvolution, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// The pixels of each axis follow from its other lengths.
Convolution geometry(Direction direction, int64_t groups, int64_t inputs, int64_t outputs,
                     Window window) {
  const bool is_forward = direction == Direction::Forward;
  Shape weights = is_forward ? Shape{groups * outputs, inputs} : Shape{groups * inputs, outputs};
  for (WindowAxis& axis : window) {
    axis.pixels = axis.pixel(axis.positions - 1, axis.taps - 1) + 1 - axis.after;
    if (axis.pixels < 1) axis.after += axis.pixels - 1, axis.pixels = 1;
    weights.push_back(axis.taps);
  }
  const Shape pixels = lengths(window, &WindowAxis::pixels),
              positions = lengths(window, &WindowAxis::positions);
  return {direction,
          {2, groups * inputs, is_forward ? pixels : positions},
          {2, groups * outputs, is_forward ? positions : pixels},
          groups,
          window,
          weights};
}

struct Outcome {
  ConvFilters::Method method;
  bool suits_winograd;
};

Outcome expect_as_plain(const Convolution& convolution, const Tensor& x, double tolerance) {
  const Tensor w = varied(convolution.weights, 1), bias = varied({convolution.output.channels}, 2);
  const Tensor wide_bias = bias.to(DType::Float64), last = to_channels_last(x);
  const Tensor expected =
      convolve(convolution, x.to(DType::Float64), w.to(DType::Float64), &wide_bias);
  const ConvFilters filters(convolution, w);
  EXPECT_THAT(filters.restore().reshaped(w.shape()), IsExactly(w));
  ConvJob job{convolution, filters, last.data<float>(), bias.data<float>(), nullptr, {}};
  std::vector<Tensor> results;
  for (const int threads : {1, 3}) {
    const ThreadAllowance allowance(threads);
    job.y = results
                .emplace_back(
                    Tensor::uninitialized(DType::Float32, convolution.output.shape(Channels::Last)))
                .data<float>();
    convolve_fast(job);
  }
  EXPECT_THAT(to_channels_first(results.front()),
              IsClose(expected.to(DType::Float32), {.rtol = 0, .atol = tolerance}));
  EXPECT_THAT(results.back(), IsExactly(results.front()));
  Tensor clipped = results.back().clone();
  for (float& value : clipped.values<float>()) value = std::clamp(value, -0.25F, 0.5F);
  job.epilogue = {nullptr, row_function("Clip"), -0.25F, 0.5F};
  convolve_fast(job);
  EXPECT_THAT(results.back(), IsExactly(clipped));
  return {filters.method, winograd_wins(job)};
}

TEST_P(FastConvolution, IsExactOnSixteenthsAtAnyGeometry) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  std::array<int, 3> methods{};
  for (int turn = 0; turn < 250; ++turn) {
    SCOPED_TRACE(turn);
    Window window(1 + up_to(2));
    const int64_t scale = std::array{12, 4, 2}[window.size() - 1];
    for (WindowAxis& axis : window)
      axis = {0,        1 + up_to(3 * scale), 1 + up_to(scale), 1 + up_to(2), 1 + up_to(2),
              up_to(3), up_to(4) - 1};
    const int64_t groups = turn % 2 == 0 ? 1 : 2 + up_to(turn % 3 == 0 ? 70 : 4);
    const int64_t most = groups > 6 ? up_to(2) : up_to(1) == 0 ? 5 : 40 / groups;
    const Convolution convolution =
        geometry(turn % 5 < 3 ? Direction::Forward : Direction::Transposed, groups, 1 + up_to(most),
                 1 + up_to(most), window);
    ++methods.at(static_cast<size_t>(
        expect_as_plain(convolution, varied(convolution.input.shape()), 0).method));
  }
  EXPECT_THAT(methods, testing::Each(testing::Gt(10)));
}

TEST_P(FastConvolution, IsExactOnGroupsThatFillVectorsOrTheirBlocks) {
  const WindowAxis down{0, 3, 3, 2, 1, 1, 1}, across{0, 11, 3, 1, 1, 1, 1};
  for (const Direction direction : {Direction::Forward, Direction::Transposed}) {
    for (const auto [groups, inputs, outputs] :
         {std::array{11, 4, 4}, {5, 8, 8}, {3, 21, 8}, {3, 16, 16}, {2, 1, 16}}) {
      const Convolution convolution = geometry(direction, groups, inputs, outputs, {down, across});
      expect_as_plain(convolution, varied(convolution.input.shape()), 0);
    }
  }
}

TEST_P(FastConvolution, AlongLinesIsExactOnSixteenths) {
  std::mt19937 random(2);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  for (int turn = 0; turn < 60; ++turn) {
    SCOPED_TRACE(turn);
    Window window(1 + up_to(2));
    for (WindowAxis& axis : window)
      axis = {0, 3 + up_to(2), 1 + up_to(2), 1 + up_to(2), 1 + up_to(2), up_to(1), up_to(1)};
    window.back().stride = 1;
    window.back().positions = float_lanes() + up_to(window.size() == 1 ? 3000 : 150);
    if (turn % 10 == 0) std::ranges::fill(window, WindowAxis{0, 17, 1});
    const Convolution convolution =
        geometry(Direction::Forward, 1 + up_to(2), 1 + up_to(2), 1 + up_to(2), window);
    const Tensor x = varied(convolution.input.shape()), w = varied(convolution.weights, 1),
                 bias = varied({convolution.output.channels}, 2);
    const ThreadAllowance allowance(1 + turn % 3);
    const Tensor* b = turn % 2 == 0 ? &bias : nullptr;
    EXPECT_THAT(convolve_lines(convolution, x, w, b), IsExactly(convolve(convolution, x, w, b)));
  }
}

TEST_P(FastConvolution, ByWinogradIsCloseAndKeepsWhatIsNotFiniteInItsPlace) {
  const WindowAxis down{0, 9, 3, 1, 1, 1, 1}, across{0, 14, 3, 1, 1, 2, 0},
      deep{0, 3, 2, 2, 1, 1, 0};
  for (const Convolution& convolution :
       {geometry(Direction::Forward, 1, 9, 8, {down, across}),
        geometry(Direction::Forward, 1, 100, 200, {across, down}),
        geometry(Direction::Forward, 1, 24, 37, {deep, down, across})}) {
    Tensor x = varied(convolution.input.shape());
    // Sums of 900 terms reach 40, where a float32 is within 2e-6.
    EXPECT_TRUE(expect_as_plain(convolution, x, 2e-4).suits_winograd);
    for (const float spoilt : {NAN, INFINITY}) {
      x.data<float>()[x.size() - 30] = spoilt;
      expect_as_plain(convolution, x, 0);
    }
  }
}

}  // namespace
}  // namespace onnxrun::ops
