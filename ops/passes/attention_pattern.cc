// Exporters spell attention out as products, transposes and a Softmax. One step for them all holds
// only a block of the scores at a time, and reads each head where it lies.
#include <algorithm>
#include <array>

#include "ops/passes/swapped_axes.h"
#include "ops/support/operands.h"
#include "runtime/plan/pattern.h"

namespace onnxrun::ops {
namespace {

using Order = std::array<int64_t, 4>;
constexpr Order kSplit{0, 1, 2, 3}, kMerged{0, 2, 1, 3}, kKeysFirst{0, 1, 3, 2};

// Follows an operand back through what only reorders or scales it.
class Tracer {
 public:
  explicit Tracer(const Editor& editor) : editor_(editor) {}

  struct Source {
    ValueId value;
    bool is_merged;
  };

  // `order` says which of the value's axes are the batch, the heads, the length and the size.
  std::optional<Source> heads(ValueId value, Order order, bool may_scale) {
    std::optional<Source> found;
    for (double factor = 1; editor_.rank(value) == 4 && editor_.dtype(value) == DType::Float32;) {
      if (order == kSplit || order == kMerged) {
        found = {value, order == kMerged};
        scale *= std::exchange(factor, 1);
      }
      const BoundNode* node = editor_.private_producer(value);
      if (const auto moved = reordered(node)) {
        for (int64_t& axis : order) axis = moved->second[axis];
        value = moved->first;
      } else if (!may_scale || !unscale(value, factor)) {
        break;
      }
    }
    return found;
  }

  // Steps back over a constant factor. A large one could overflow elsewhere, and a tiny one vanish.
  bool unscale(ValueId& value, double& factor) const {
    const BoundNode* node = editor_.private_producer(value);
    const bool divides = editor_.is(node, "Div");
    if (!divides && !editor_.is(node, "Mul")) return false;
    const double number = editor_.number(node->input("B")).value_or(0);
    const double by = divides && number != 0 ? 1 / number : number;
    const bool is_mild = by >= 0x1p-10 && by <= 1;
    if (!is_mild || editor_.rank(node->input("A")) != 4) return false;
    factor *= by;
    value = node->input("A");
    return true;
  }

  // The value that a node transposes, and how. PyTorch merges the leading axes around a Transpose.
  std::optional<std::pair<ValueId, Order>> reordered(const BoundNode* node) const {
    if (editor_.is(node, "Transpose")) {
      const std::optional<Tensor> given = editor_.operand(*node, "perm");
      const Shape order = given ? given->to_vector<int64_t>() : Shape();
      if (!std::ranges::is_permutation(order, kSplit)) return std::nullopt;
      return std::pair(node->subject(), Order{order[0], order[1], order[2], order[3]});
    }
    const std::optional<ValueId> source =
        node ? with_last_axes_swapped(editor_, *node) : std::nullopt;
    return source ? std::optional(std::pair(*source, kKeysFirst)) : std::nullopt;
  }

  double scale = 1;

 private:
  const Editor& editor_;
};

bool is_along_last_axis(const BoundNode& softmax) {
  const auto axis = softmax.binding.attribute("axis")->get<int64_t>();
  return axis == -1 || axis == 3;
}

void fuse_attention(Editor& editor) {
  if (editor.options().device != "cpu" || editor.options().precision == Precision::Float64 ||
      !editor.may_use("Transpose"))
    return;
  static const Pattern pattern(
      "y:MatMul(A=weights:Softmax(input=scores) | "
      "Where(condition=IsNaN(X=weights), X=0, Y=weights:Softmax(input=scores)), B=v)");
  pattern.rewrite(editor, [&](const Match& match, Patch& patch) {
    Tracer tracer(editor);
    ValueId scores = match["scores"], mask = kEmptySlot;
    if (const BoundNode* sum = editor.private_producer(scores); editor.is(sum, "Add"))
      scores = sum->input("A"), mask = sum->input("B");
    tracer.unscale(scores, tracer.scale);
    const BoundNode* product = editor.private_producer(scores);
    if (!editor.is(product, "MatMul") || editor.rank(match["y"]) != 4 ||
        editor.rank(match["weights"]) != 4 || product->binding.opset < 7 ||
        !is_along_last_axis(*match.node("weights")))
      return;
    const auto q = tracer.heads(product->input("A"), kSplit, true),
               k = tracer.heads(product->input("B"), kKeysFirst, true),
               v = tracer.heads(match["v"], kSplit, false);
    if (!q || !k || !v) return;
    const ValueId result = match["y"];
    const bool is_guarded = editor.reader_count(match["weights"]) > 1;
    Draft& fused = patch.replace("SpeltAttention").set("mask", mask);
    fused.set_attribute("scale", static_cast<float>(tracer.scale))
        .set_attribute("nan_to_zero", int64_t{is_guarded});
    for (const auto& [name, source] : {std::pair("Q", *q), {"K", *k}, {"V", *v}})
      fused.set(name, source.value)
          .set_attribute(cat(name, "_is_merged"), int64_t{source.is_merged});
    if (!q->is_merged) return;
    const ValueId merged = patch.add_value(patch.name_beside("merged"), editor.value(result).type);
    fused.make({merged});
    patch.after("Transpose")
        .set("data", merged)
        .set_list("perm", {kMerged.begin(), kMerged.end()})
        .make({result});
  });
}

}  // namespace

void register_attention_pattern(Registry& registry) {
  registry.table().passes.push_back(fuse_attention);
}

}  // namespace onnxrun::ops
