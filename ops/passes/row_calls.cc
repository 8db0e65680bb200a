#include "ops/passes/row_calls.h"

#include "ops/elementwise/row_functions.h"
#include "ops/passes/quantized_values.h"

namespace onnxrun::ops {

std::optional<RowCall> as_row_call(const Editor& editor, const BoundNode& node) {
  RowCall call{node.binding.node.op_type};
  if (!row_function(call.op_type) || !editor.is(&node, call.op_type)) return std::nullopt;
  if (node.is("Clip")) {
    const auto bounds = clip_bounds(editor, node);
    if (!bounds) return std::nullopt;
    std::tie(call.alpha, call.beta) = std::pair<float, float>(*bounds);
  } else if (node.is("Pow")) {
    const double exponent = editor.number(node.input("Y")).value_or(0);
    if ((exponent != 2 && exponent != 3) || editor.rank(node.input("Y")) != 0) return std::nullopt;
    call.alpha = static_cast<float>(exponent);
  } else if (node.is("Gelu")) {
    const auto kind = node.binding.attribute("approximate")->get<std::string>();
    if (kind != "none" && kind != "tanh") return std::nullopt;
    call.alpha = kind == "tanh" ? 1 : 0;
  }
  if (const Attribute* alpha = node.binding.attribute("alpha")) call.alpha = alpha->get<float>();
  if (const Attribute* beta = node.binding.attribute("beta")) call.beta = beta->get<float>();
  return call;
}

}  // namespace onnxrun::ops
