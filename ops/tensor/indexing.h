// Where indices point. Each Gather and its Scatter share one of these, and move data opposite ways.
#pragma once

#include <cstdint>

#include "onnxrun/tensor.h"
#include "runtime/core/function_ref.h"
#include "runtime/core/message.h"

namespace onnxrun::ops {

[[noreturn]] void refuse_index(int64_t index, int64_t length, SlotName slot);

/// An index in [-length, length) as one in [0, length).
inline int64_t normalize_index(int64_t index, int64_t length, SlotName slot) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(length)) [[likely]]
    return index;
  if (index < -length || index >= length) refuse_index(index, length, slot);
  return index + length;
}

/// Runs of `run` consecutive elements of the data. One after another, they have `shape`.
struct Picks {
  Tensor offsets;  ///< int64, all within bounds.
  int64_t run;
  Shape shape;
};

/// For GatherElements and ScatterElements.
Picks pick_elements(const Shape& data, const Tensor& indices, int64_t axis);
/// Consecutive indices of those two operators, from the `first` among them all.
struct PickRow {
  int64_t offset(int64_t i) const {
    return start + i * step + normalize_index(indices[i], length, SlotName("indices")) * stride;
  }

  int64_t first, count;
  const int64_t* indices;
  int64_t start, step, length, stride;
};
/// In parallel.
void for_each_pick(const Shape& data, const Tensor& indices, int64_t axis,
                   FunctionRef<void(PickRow)> visit);
/// For GatherND and ScatterND.
Picks pick_slices(const Shape& data, const Tensor& indices, int64_t batch_dims);

}  // namespace onnxrun::ops
