// Operators that read the elements that indices or a mask select.
#include "ops/tensor/gather.h"

#include <algorithm>

#include "onnxrun/kernel.h"
#include "ops/support/operands.h"
#include "ops/support/shape_rules.h"
#include "ops/tensor/indexing.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// Run i of the target, for i in [begin, end), is the one that starts at from[offset(i)].
template <class T, class Offset>
void copy_runs(const T* from, T* to, int64_t run, int64_t begin, int64_t end, Offset offset) {
  if (run == 1) {
    for (int64_t i = begin; i < end; ++i) to[i] = from[offset(i)];
  } else {
    for (int64_t i = begin; i < end; ++i) std::copy_n(from + offset(i), run, to + i * run);
  }
}

Tensor read_picks(const Tensor& data, Picks picks) {
  Tensor y = Tensor::uninitialized(data.dtype(), std::move(picks.shape));
  const int64_t* offsets = picks.offsets.data<int64_t>();
  dispatch_by_size(data.dtype(), [&]<class T>() {
    parallel_for(picks.offsets.size(), picks.run + 1, [&](int64_t begin, int64_t end) {
      copy_runs(static_cast<const T*>(data.raw()), static_cast<T*>(y.raw()), picks.run, begin, end,
                [=](int64_t i) { return offsets[i]; });
    });
  });
  return y;
}

Kernel gather(const Node& node) {
  const auto data = node.required("data");
  const auto indices = node.required("indices");
  const auto output = node.output();
  const auto axis = node.attribute<int64_t>("axis");
  return [=](Frame& frame) {
    const Tensor &x = frame[data], &given = frame[indices];
    const int64_t along = normalize_axis(axis, x.rank());
    frame.set(output, given.dtype() == DType::Int64
                          ? gather_along(x, along, given)
                          : gather_along(x, along, given.to(DType::Int64)));
  };
}

Kernel gather_elements(const Node& node) {
  const auto data = node.required("data");
  const auto indices = node.required("indices");
  const auto output = node.output();
  const auto axis = node.attribute<int64_t>("axis");
  return [=](Frame& frame) {
    const Tensor& x = frame[data];
    Tensor y = Tensor::uninitialized(x.dtype(), frame[indices].shape());
    for_each_pick(x.shape(), frame[indices], axis, [&](PickRow picks) {
      dispatch_by_size(x.dtype(), [&]<class T>() {
        copy_runs(static_cast<const T*>(x.raw()), static_cast<T*>(y.raw()) + picks.first, 1, 0,
                  picks.count, [=](int64_t i) { return picks.offset(i); });
      });
    });
    frame.set(output, std::move(y));
  };
}

Kernel gather_nd(const Node& node) {
  const auto data = node.required("data");
  const auto indices = node.required("indices");
  const auto output = node.output();
  const auto batch_dims = node.attribute<int64_t>("batch_dims", 0);
  return [=](Frame& frame) {
    const Tensor& x = frame[data];
    frame.set(output, read_picks(x, pick_slices(x.shape(), frame[indices], batch_dims)));
  };
}

Kernel compress(const Node& node) {
  const auto input = node.required("input");
  const auto condition = node.required("condition");
  const auto output = node.output();
  const auto axis = node.find_attribute<int64_t>("axis");
  return [=](Frame& frame) {
    const Tensor x = axis ? frame[input] : frame[input].reshaped({frame[input].size()});
    const int64_t along = normalize_axis(axis.value_or(0), x.rank());
    require(frame[condition].rank() == 1, condition, " must have rank 1, but has shape ",
            frame[condition].shape());
    const auto mask = frame[condition].values<bool>();
    Tensor indices = Tensor::uninitialized(DType::Int64, {std::ranges::count(mask, true)});
    auto* next = indices.data<int64_t>();
    for (int64_t i = 0, length = x.dim(along); i < std::ssize(mask); ++i) {
      if (!mask[i]) continue;
      require(i < length, condition, " selects index ", i, ", past a length of ", length);
      *next++ = i;
    }
    frame.set(output, gather_along(x, along, indices));
  };
}

void infer_gather(const Node& node, Inference& infer) {
  Lengths shape = infer.shape();
  const Lengths indices = infer.shape("indices");
  const int64_t axis = normalize_axis(node.attribute<int64_t>("axis"), std::ssize(shape));
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  infer.set(shape);
}

void infer_gather_nd(const Node& node, Inference& infer) {
  const Lengths data = infer.shape();
  Lengths shape = infer.shape("indices");
  const auto batch_dims = node.attribute<int64_t>("batch_dims", 0);
  const int64_t depth = length_at(shape, -1, slot("indices")).number().value_or(-1);
  if (depth < 0 || batch_dims < 0 || batch_dims > std::ssize(data) - depth) return;
  shape.pop_back();
  infer.set(joined(shape, std::span(data).subspan(batch_dims + depth)));
}

void infer_compress(const Node& node, Inference& infer) {
  const auto axis = node.find_attribute<int64_t>("axis");
  Lengths shape = axis ? infer.shape() : Lengths(1);
  length_at(shape, axis.value_or(0)) = Length();
  infer.set(shape);
  length_at(shape, axis.value_or(0)) = std::ranges::count(infer.integers("condition"), 1);
  infer.set(shape);
}

}  // namespace

Shape gathered_shape(const Tensor& data, int64_t axis, const Tensor& indices) {
  const int64_t length = data.dim(axis);
  for (const int64_t value : indices.values<int64_t>())
    normalize_index(value, length, slot("indices"));
  Shape shape;
  shape.reserve(data.rank() - 1 + indices.rank());
  shape.insert(shape.end(), data.shape().begin(), data.shape().begin() + axis);
  shape.insert(shape.end(), indices.shape().begin(), indices.shape().end());
  shape.insert(shape.end(), data.shape().begin() + axis + 1, data.shape().end());
  return shape;
}

Tensor gather_along(const Tensor& data, int64_t axis, const Tensor& indices) {
  Tensor y = Tensor::uninitialized(data.dtype(), gathered_shape(data, axis, indices));
  if (y.size() == 0) return y;
  const AxisSplit split = split_at(data.shape(), axis);
  const std::span<const int64_t> index = indices.values<int64_t>();

  const int64_t count = indices.size();
  const auto offset = [=](int64_t i) {
    return (index[i] < 0 ? index[i] + split.length : index[i]) * split.inner;
  };
  dispatch_by_size(data.dtype(), [&]<class T>() {
    parallel_for(split.outer * count, split.inner + 1, [&](int64_t begin, int64_t end) {
      for (int64_t outer = begin / count; outer * count < end; ++outer) {
        const int64_t first = outer * count;
        copy_runs(static_cast<const T*>(data.raw()) + outer * split.length * split.inner,
                  static_cast<T*>(y.raw()) + first * split.inner, split.inner,
                  std::max<int64_t>(begin - first, 0), std::min(end - first, count), offset);
      }
    });
  });
  return y;
}

void register_gather(Registry& registry) {
  registry.add("Compress", {compress, infer_compress, kMovesElements});
  registry.add("Gather", {gather, infer_gather, kMovesElements});
  registry.add("GatherElements", {gather_elements, like("indices"), kMovesElements});
  registry.add("GatherND", {gather_nd, infer_gather_nd, kMovesElements});
}

}  // namespace onnxrun::ops
