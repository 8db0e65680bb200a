#include "ops/tensor/indexing.h"

#include <algorithm>

#include "ops/support/operands.h"
#include "ops/support/strided.h"

namespace onnxrun::ops {

void refuse_index(int64_t index, int64_t length, SlotName slot) {
  fail(slot, " holds ", index, ", which is out of range for a length of ", length);
}

void for_each_pick(const Shape& data, const Tensor& indices, int64_t axis,
                   FunctionRef<void(PickRow)> visit) {
  const SlotName name("indices");
  const Shape& shape = indices.shape();
  require(shape.size() == data.size(), name, " has shape ", shape, ", but must have the rank of ",
          slot("data"), " of shape ", data);
  axis = normalize_axis(axis, indices.rank());
  for (int64_t other = 0; other < indices.rank(); ++other) {
    require(other == axis || shape[other] <= data[other], name, " has shape ", shape,
            ", which is longer along axis ", other, " than ", slot("data"), " of shape ", data);
  }
  Strides strides = dense_strides(data);
  const int64_t stride = std::exchange(strides[axis], 0), length = data[axis];
  const Tensor wide = indices.to(DType::Int64);
  const auto* in = wide.data<int64_t>();
  for_each_row(shape, {dense_strides(shape), strides}, 2, [&](const Row& row) {
    visit({row.offset[0], row.length, in + row.offset[0], row.offset[1], row.step[1], length,
           stride});
  });
}

Picks pick_elements(const Shape& data, const Tensor& indices, int64_t axis) {
  Tensor offsets = Tensor::uninitialized(DType::Int64, indices.shape());
  for_each_pick(data, indices, axis, [out = offsets.data<int64_t>()](PickRow row) {
    for (int64_t i = 0; i < row.count; ++i) out[row.first + i] = row.offset(i);
  });
  return {std::move(offsets), 1, indices.shape()};
}

Picks pick_slices(const Shape& data, const Tensor& indices, int64_t batch_dims) {
  const SlotName name("indices");
  const int64_t rank = std::ssize(data);
  require(rank > 0, slot("data"), " must not be a scalar");
  require(indices.rank() > 0, name, " must not be a scalar");
  require(batch_dims >= 0 && batch_dims < std::min(rank, indices.rank()), slot("batch_dims"),
          " is ", batch_dims, ", which is out of range for shapes ", data, " and ",
          indices.shape());
  require(std::equal(data.begin(), data.begin() + batch_dims, indices.shape().begin()), name,
          " has shape ", indices.shape(), ", whose first ", batch_dims, " axes must match shape ",
          data);
  const int64_t depth = indices.dim(-1);
  require(depth <= rank - batch_dims, name, " has shape ", indices.shape(),
          ", whose last length is more than the ", rank - batch_dims,
          " axes there are to index in shape ", data);

  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  const AxisSplit split = split_at(data, batch_dims, batch_dims + depth);
  const bool has_nothing_to_do = depth == 0 && split.inner == 0;
  Tensor offsets = Tensor::uninitialized(DType::Int64, has_nothing_to_do ? Shape{0} : shape);
  shape.insert(shape.end(), data.begin() + batch_dims + depth, data.end());
  const int64_t per_batch = offsets.size() == 0 ? 0 : offsets.size() / split.outer;
  const Tensor wide = indices.to(DType::Int64);
  const auto* in = wide.data<int64_t>();
  auto* out = offsets.data<int64_t>();
  for (int64_t batch = 0; batch < split.outer && per_batch > 0; ++batch) {
    for (int64_t i = 0; i < per_batch; ++i) {
      int64_t slice = batch;
      for (const int64_t length : std::span(data).subspan(batch_dims, depth)) {
        const int64_t index = normalize_index(*in++, length, name);
        slice = slice * length + index;
      }
      *out++ = slice * split.inner;
    }
  }
  return {std::move(offsets), split.inner, std::move(shape)};
}

}  // namespace onnxrun::ops
