// MatMulNBits: weights of a few bits, with a scale for each block.
#include <mutex>

#include "ops/microsoft/few_bits.h"
#include "ops/quantize/block_matrix.h"
#include "ops/quantize/quantization.h"
#include "ops/support/shape_rules.h"
#include "ops/support/strided.h"
#include "runtime/core/memory.h"
#include "runtime/step/weights.h"

namespace onnxrun::ops {
namespace {

void check_packed_size(const BlockMatrix::Sizes& sizes, std::string_view name, DType dtype,
                       const Shape& shape) {
  const int64_t blocks = sizes.blocks();
  const Shape wanted = name == "B" ? Shape{sizes.columns, blocks, sizes.block_size * sizes.bits / 8}
                       : name == "bias" ? Shape{sizes.columns}
                       : dtype == DType::UInt8
                           ? Shape{sizes.columns, ceil_divide(blocks * sizes.bits, 8)}
                           : Shape{sizes.columns, blocks};
  require(element_count(shape) == element_count(wanted), slot(name), " has shape ", shape,
          ", but K=", sizes.depth, ", N=", sizes.columns, ", bits=", sizes.bits,
          " and block_size=", sizes.block_size, " need ", wanted);
}

std::string few_bit_product(const Usage& node) {
  check_blocks(node);
  refuse_if(node.flag("weight_prepacked"), "attribute ", slot("weight_prepacked"), " is set");
  const BlockMatrix::Sizes sizes{node.get<int64_t>("K"), node.get<int64_t>("N"),
                                 node.get<int64_t>("bits"), node.get<int64_t>("block_size")};
  for (const char* name : {"K", "N"}) {
    const auto length = node.get<int64_t>(name);
    require(length > 0 && length <= INT32_MAX, "attribute ", slot(name), " is ", length,
            ", but must be a positive int32");
  }
  for (const char* name : {"B", "scales", "zero_points", "bias"}) {
    if (const std::optional<Shape> shape = node.type(name).fixed_shape())
      check_packed_size(sizes, name, node.type(name).dtype, *shape);
  }
  const bool has_real_zeros = is_float(node.type("zero_points").dtype);
  const std::string parts = cat(
      "codes = Reshape(data=B, shape=[@N, ", sizes.blocks() * sizes.block_size * sizes.bits / 8,
      R"(])
      scales = Reshape(data=scales, shape=[@N, )",
      sizes.blocks(), R"(])
      zeros = Reshape(data=zero_points, shape=[@N, -1])
      codes = )",
      part_of(unpacked("codes", sizes.bits), "0", "@K", 1), "\n zeros = ",
      has_real_zeros            ? "zeros"
      : node.has("zero_points") ? part_of(unpacked("zeros", sizes.bits), "0", "scales.shape[1]", 1)
                                : cat("Expand(input=Cast(input=", 1 << (sizes.bits - 1),
                                      ", to=2), shape=Shape(data=scales))"));
  const std::string weights = !has_real_zeros && !node.has("g_idx")
                                  ? "\n weights = DequantizeLinear(x=codes, x_scale=scales, "
                                    "x_zero_point=zeros, block_size=@block_size)"
                                  : cat("\n groups = ", part_of("g_idx", "0", "@K", 0), " | ",
                                        count_to("[@K]"), R"( / @block_size
            zeros = Gather(data=CastLike(input=zeros, target_type=A), indices=groups, axis=1)
            weights = (CastLike(input=codes, target_type=A) - zeros) * Gather(data=scales, indices=groups, axis=1))");
  return cat(parts, weights, "\n Y = MatMul(A=A, B=Transpose(data=weights)) + bias");
}

BlockMatrix::Sizes sizes_of(const Node& node) {
  return {node.attribute<int64_t>("K"), node.attribute<int64_t>("N"),
          node.attribute<int64_t>("bits"), node.attribute<int64_t>("block_size")};
}

void check_depth(const Tensor& x, SlotName name, const BlockMatrix::Sizes& sizes) {
  require(x.rank() > 0 && x.shape().back() == sizes.depth, name, " has shape ", x.shape(),
          ", but the weights have ", sizes.depth, " rows");
}

Kernel check_few_bit_product(const Node& node) {
  const std::array packed{node.optional("B"), node.optional("scales"), node.optional("zero_points"),
                          node.optional("bias")};
  return [=, sizes = sizes_of(node), a = node.required("A"),
          groups = node.optional("g_idx")](Frame& frame) {
    check_depth(frame[a], a, sizes);
    for (const OptionalInput& input : packed) {
      if (const Tensor* given = frame[input])
        check_packed_size(sizes, input.name(), given->dtype(), given->shape());
    }
    check_indices(frame[groups], groups, sizes.blocks(), "blocks");
  };
}

Kernel mat_mul_n_bits(const Node& node) {
  node.widen_halves();
  node.ignore("weight_prepacked");
  const auto a = node.required("A");
  const auto b = node.optional("B"), scales = node.optional("scales");
  const auto zero_points = node.optional("zero_points"), bias = node.optional("bias");
  const BlockMatrix::Sizes sizes = sizes_of(node);
  const bool may_round = node.attribute<int64_t>("accuracy_level") == 4;
  const auto pack = [=](FunctionRef<Weight(const OptionalInput&)> read) {
    const auto checked = [&](const OptionalInput& input) {
      if (!input.is_filled()) return Weight();
      Weight given = read(input);
      check_packed_size(sizes, input.name(), given.dtype(), given.shape());
      if (input.name() == "B" || given.dtype() == DType::Float32) return given;
      const Tensor rows = given.tensor().reshaped({sizes.columns, given.size() / sizes.columns});
      return Weight((is_float(rows.dtype()) ? rows : unpack_codes(rows, sizes.bits, sizes.blocks()))
                        .to(DType::Float32));
    };
    return std::make_shared<const BlockMatrix>(sizes, checked(b), checked(scales),
                                               checked(zero_points));
  };
  struct Constants {
    std::map<std::string_view, Weight> weights;
    std::once_flag packing;
    std::shared_ptr<const BlockMatrix> matrix;
  };
  const auto constants = std::make_shared<Constants>();
  bool is_constant = true;
  for (const OptionalInput& input : {b, scales, zero_points}) {
    leave_unwidened(node, input);
    const Weight& weight = constants->weights[input.name()] = stored_weight_of(node, input);
    is_constant = is_constant && (weight || !input.is_filled());
  }
  return [=, output = node.output()](Frame& frame) {
    const Tensor& x = frame[a];
    check_depth(x, a, sizes);
    if (bias.is_filled()) check_packed_size(sizes, "bias", x.dtype(), frame[bias]->shape());
    if (is_constant) {
      std::call_once(constants->packing, [&] {
        constants->matrix =
            pack([&](const OptionalInput& input) { return constants->weights.at(input.name()); });
      });
    }
    const auto given =
        is_constant ? nullptr
                    : pack([&](const OptionalInput& input) { return Weight(*frame[input]); });
    frame.set(output, (given ? given : constants->matrix)->multiply(x, frame[bias], may_round));
  };
}

void infer_mat_mul_n_bits(const Node& node, Inference& infer) {
  Lengths shape = infer.shape();
  const Length depth = agreed(length_at(shape, -1, slot("A")), node.attribute<int64_t>("K"),
                              "the last axis of 'A' and 'K'");
  shape.back() = node.attribute<int64_t>("N");
  infer.set(shape);
  infer.set_flops(2 * product(shape) * depth);
}

}  // namespace

void register_matmul_n_bits(Registry& registry) {
  check_by(registry, "MatMulNBits", check_few_bit_product);
  define_by(registry, "MatMulNBits", few_bit_product, {mat_mul_n_bits, infer_mat_mul_n_bits},
            [](const Usage& node) { return !node.has("g_idx"); });
}

}  // namespace onnxrun::ops
