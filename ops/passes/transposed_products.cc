// Exporters write attention's scores as q times k transposed, often with a factor on k. This has
// the product read k where it lies, so that a step copies none of the cached keys.
#include <cmath>

#include "ops/passes/swapped_axes.h"
#include "runtime/plan/pattern.h"

namespace onnxrun::ops {
namespace {

void read_keys_in_place(Editor& editor) {
  static const Pattern scores("MatMul(A=q, B=Mul(A=swapped, B=factor) | swapped)");
  if (editor.options().device != "cpu") return;
  scores.rewrite(editor, [&](const Match& match, Patch& patch) {
    ValueId q = match["q"];
    const BoundNode* swap = editor.private_producer(match["swapped"]);
    const ValueId k =
        swap ? with_last_axes_swapped(editor, *swap).value_or(kEmptySlot) : kEmptySlot;
    if (editor.dtype(q) != DType::Float32 || editor.dtype(k) != DType::Float32 ||
        editor.constant(k))
      return;
    if (const ValueId factor = match["factor"]; factor != kEmptySlot) {
      // A larger factor could overflow where it did not, and a tiny one vanish.
      const double size = std::abs(editor.number(factor).value_or(0));
      const bool is_mild = size >= 0x1p-10 && size <= 1;
      if (!is_mild || editor.rank(factor) > 1 || editor.rank(q).value_or(0) < 1) return;
      q = patch.add_value(patch.name_beside("scaled"), editor.value(q).type, {editor.shape(q)});
      patch.before("Mul").set("A", match["q"]).set("B", factor).make({q});
    }
    patch.replace("Dense").set("A", q).set("B", k).set_attribute("transB", 1);
  });
}

}  // namespace

void register_transposed_products(Registry& registry) {
  registry.table().passes.push_back(read_keys_in_place);
}

}  // namespace onnxrun::ops
