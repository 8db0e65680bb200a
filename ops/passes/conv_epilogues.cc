// Fuses a residual Add, and then an activation, into the convolution before them: a channels-last
// one on the CPU, and a Conv on a device.
#include <algorithm>
#include <array>

#include "ops/passes/row_calls.h"
#include "runtime/plan/pattern.h"

namespace onnxrun::ops {
namespace {

// A float32 convolution that only one node reads, and that ends in no activation yet.
const BoundNode* open_convolution(const Editor& editor, ValueId value) {
  const BoundNode* conv = editor.private_producer(value);
  const bool is_on_device =
      editor.options().device != "cpu" && editor.options().precision == Precision::Declared;
  const bool is_conv = is_on_device ? editor.is(conv, "Conv") || editor.is(conv, "ConvWithEpilogue")
                                    : editor.is(conv, "ChannelsLastConv") ||
                                          editor.is(conv, "ChannelsLastConvTranspose");
  return is_conv && editor.dtype(value) == DType::Float32 && !conv->binding.attribute("activation")
             ? conv
             : nullptr;
}

Draft& with_epilogue(const BoundNode& conv, Patch& patch) {
  return conv.is("Conv") ? patch.replace(conv).as("ConvWithEpilogue") : patch.replace(conv);
}

void fuse_additions(Editor& editor) {
  static const Pattern residual("Add(A=conv, B=addend)");
  residual.rewrite(editor, [&](const Match& match, Patch& patch) {
    const BoundNode* conv = open_convolution(editor, match["conv"]);
    const std::optional<Lengths>& shape = editor.shape(match["conv"]);
    if (conv && conv->input("addend") == kEmptySlot && shape &&
        shape == editor.shape(match["addend"]) && editor.dtype(match["addend"]) == DType::Float32)
      with_epilogue(*conv, patch).set("addend", match["addend"]);
  });
}

void fuse_activation(const Editor& editor, const BoundNode& node, Patch& patch) {
  static constexpr std::array kOnDevices{"Relu",      "Clip",    "LeakyRelu", "HardSigmoid",
                                         "HardSwish", "Sigmoid", "Swish",     "Tanh"};
  const std::optional<RowCall> call = as_row_call(editor, node);
  const BoundNode* conv = call ? open_convolution(editor, node.subject()) : nullptr;
  if (!call || !conv ||
      (editor.options().device != "cpu" && std::ranges::count(kOnDevices, call->op_type) == 0))
    return;
  with_epilogue(*conv, patch)
      .set_attribute("activation", call->op_type)
      .set_attribute("alpha", call->alpha)
      .set_attribute("beta", call->beta);
}

// A convolution with no neighbour to share its layout is better off choosing its own.
void free_lone_convolutions(Editor& editor) {
  static const Pattern lone = [] {
    const std::string slots = "(X=ToChannelsLast(X=x), addend=-, activation=-)";
    return Pattern(cat("ToChannelsFirst(X=forward:ChannelsLastConv", slots,
                       " | transposed:ChannelsLastConvTranspose", slots, ")"));
  }();
  lone.rewrite(editor, [&](const Match& match, Patch& patch) {
    const BoundNode* forward = match.node("forward");
    const std::string op_type = forward ? "Conv" : "ConvTranspose";
    if (editor.may_use(op_type))
      patch.replace(forward ? *forward : *match.node("transposed"))
          .as(op_type)
          .set("X", match["x"]);
  });
}

void fuse_conv_epilogues(Editor& editor) {
  fuse_additions(editor);
  editor.for_each_node(
      [&](const BoundNode& node, Patch& patch) { fuse_activation(editor, node, patch); });
  free_lone_convolutions(editor);
}

}  // namespace

void register_conv_epilogues(Registry& registry) {
  registry.table().passes.push_back(fuse_conv_epilogues);
}

}  // namespace onnxrun::ops
