// The kernels that ship with onnx-run. They are listed here, not registered by static initialisers,
// so that static linking keeps them.
#include "onnxrun/registry.h"
#include "runtime/bind/registry_table.h"
#include "runtime/core/fork.h"
#include "runtime/model/standard_operators.h"

// X(name) stands for the function register_name, in the file name.cc.
// clang-format off
#define ONNXRUN_OPERATOR_FILES(X) \
  /* attention */ \
  X(attention) \
  X(linear_attention) \
  X(rotary_embedding) \
  X(spelt_attention) \
  \
  /* control */ \
  X(containers) \
  X(flow) \
  X(scan) \
  \
  /* elementwise */ \
  X(activations) \
  X(arithmetic) \
  X(cast) \
  X(chain) \
  X(clip) \
  X(logic) \
  X(unary) \
  X(where) \
  \
  /* image */ \
  X(grid_sample) \
  X(image_decoder) \
  X(non_max_suppression) \
  X(roi_pool) \
  \
  /* integer */ \
  X(integer_conv) \
  X(integer_dense) \
  X(integer_elementwise) \
  \
  /* linear */ \
  X(dense) \
  X(det) \
  X(einsum) \
  X(gemm) \
  X(grouped_matmul) \
  \
  /* microsoft */ \
  X(fused_attention) \
  X(fused_layers) \
  X(gather_block_quantized) \
  X(group_query_attention) \
  X(matmul_n_bits) \
  X(quantized_layers) \
  X(tokenizer) \
  \
  /* ml */ \
  X(categories) \
  X(features) \
  X(linear_models) \
  X(optimizers) \
  X(tree_ensemble) \
  \
  /* nn */ \
  X(causal_conv) \
  X(col2im) \
  X(conv_integer) \
  X(conv_operators) \
  X(deform_conv) \
  X(image_layout) \
  X(max_unpool) \
  X(pool) \
  \
  /* quantize */ \
  X(dequantize_packed) \
  X(pack) \
  X(quantize_linear) \
  X(quantized_matmul) \
  \
  /* random */ \
  X(random) \
  \
  /* recurrent */ \
  X(recurrent) \
  \
  /* reduce */ \
  X(arg_extreme) \
  X(channel_normalization) \
  X(cumulative) \
  X(lane_normalization) \
  X(loss) \
  X(reduce) \
  X(softmax) \
  \
  /* resize */ \
  X(resize) \
  \
  /* signal */ \
  X(fourier) \
  X(signal_weights) \
  \
  /* tensor */ \
  X(concat) \
  X(constant) \
  X(expand) \
  X(gather) \
  X(pad) \
  X(positions) \
  X(reshape) \
  X(scatter) \
  X(slice) \
  X(sorting) \
  X(transpose) \
  \
  /* text */ \
  X(strings) \
  X(tfidf) \
  \
  /* the device "cuda", in cuda/, which borrows some of the kernels above */ \
  X(gpu) \
  \
  /* passes, in the order that they run */ \
  X(integer_products) \
  X(integer_steps) \
  X(blocked_weights) \
  X(stored_weights) \
  X(attention_pattern) \
  X(joined_transposes) \
  X(transposed_products) \
  X(gelu_pattern) \
  X(gated_activations) \
  X(layer_norm_pattern) \
  X(matmul_bias) \
  X(fold_into_conv) \
  X(channels_last) \
  X(conv_epilogues) \
  X(elementwise_chains)
// clang-format on

namespace onnxrun {

namespace ops {
#define ONNXRUN_DECLARE(name) void register_##name(Registry& registry);
ONNXRUN_OPERATOR_FILES(ONNXRUN_DECLARE)
}  // namespace ops

const Registry& Registry::standard() {
  const ForkGuard while_it_is_made;
  static const Registry standard = [] {
    Registry registry;
#define ONNXRUN_REGISTER(name) ops::register_##name(registry);
    ONNXRUN_OPERATOR_FILES(ONNXRUN_REGISTER)
    // An older ONNX has no schema for the newest operators.
    std::erase_if(registry.table().operators, [](const auto& entry) {
      const auto& [domain, op_type] = entry.first;
      return domain != kInternalDomain && domain != kMicrosoftDomain && !entry.second.formula &&
             !is_standard_operator(op_type, domain);
    });
    for (auto& [name, entry] : registry.table().operators) entry.is_users = false;
    return registry;
  }();
  return standard;
}

}  // namespace onnxrun
