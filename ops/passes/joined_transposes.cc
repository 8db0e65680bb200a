// Two transposes in a row become one. That which follows fused attention mostly undoes the next.
#include <algorithm>

#include "ops/support/operands.h"
#include "runtime/plan/pattern.h"

namespace onnxrun::ops {
namespace {

void join_transposes(Editor& editor) {
  static const Pattern pattern("outer:Transpose(data=inner:Transpose(data=x))");
  if (editor.options().device != "cpu") return;
  pattern.rewrite(editor, [&](const Match& match, Patch& patch) {
    const std::optional<Tensor> outer = editor.operand(*match.node("outer"), "perm"),
                                inner = editor.operand(*match.node("inner"), "perm");
    if (!outer || !inner) return;
    Shape order = outer->to_vector<int64_t>();
    const Shape first = inner->to_vector<int64_t>(), axes = all_axes(outer->size());
    if (!std::ranges::is_permutation(order, axes) || !std::ranges::is_permutation(first, axes))
      return;
    for (int64_t& axis : order) axis = first[axis];
    patch.replace(*match.node("inner")).set_list("perm", order);
  });
}

}  // namespace

void register_joined_transposes(Registry& registry) {
  registry.table().passes.push_back(join_transposes);
}

}  // namespace onnxrun::ops
