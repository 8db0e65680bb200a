// Which nodes a fused step can apply as a RowFunction.
#pragma once

#include <optional>
#include <string>

#include "runtime/plan/editor.h"

namespace onnxrun::ops {

struct RowCall {
  std::string op_type;
  float alpha = 0, beta = 0;
};

/// Nothing unless the node's parameters are constant.
std::optional<RowCall> as_row_call(const Editor& editor, const BoundNode& node);

}  // namespace onnxrun::ops
