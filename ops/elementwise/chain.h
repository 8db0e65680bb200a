// Chain, the internal operator that takes float32 through several elementwise operators, a piece at
// a time, so that only its inputs and its result leave the first cache.
//
// Its attributes `operators`, `alphas` and `betas` have a value for each link. A link is a
// RowFunction, or arithmetic with the next of the `operands`, which is on the left if alpha is 1.
// An operand has the lengths of X along some consecutive axes, and 1 along the others.
#pragma once

#include <optional>
#include <string_view>

#include "ops/support/vector_math.h"

namespace onnxrun::ops {

std::optional<Arithmetic> arithmetic_named(std::string_view op_type);

}  // namespace onnxrun::ops
