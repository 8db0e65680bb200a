// The operators of one float32 input that a fused step can apply, by their own loops.
#pragma once

#include <cstdint>
#include <string_view>

namespace onnxrun::ops {

/// `alpha` and `beta` are the operator's parameters, or Clip's bounds. `y` may be `x`.
using RowFunction = void (*)(const float* x, float* y, int64_t count, float alpha, float beta);

/// Null for any other operator. Gelu's `alpha` says whether it approximates, and Pow's is 2 or 3.
RowFunction row_function(std::string_view op_type);

}  // namespace onnxrun::ops
