#include <algorithm>

#include "ops/nn/conv_plain.h"
#include "ops/support/operands.h"
#include "ops/support/shape_rules.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// Complex numbers add as pairs of reals, which an extra axis of the window stands for.
Tensor as_reals(const Tensor& complex, const Shape& shape) {
  return Tensor::borrow(complex.dtype() == DType::Complex64 ? DType::Float32 : DType::Float64,
                        shape, const_cast<void*>(complex.raw()));
}

// Adds the blocks to `image`, which is not empty.
void add_blocks(const Tensor& blocks, Window window, Tensor& image) {
  if (is_complex(blocks.dtype())) {
    window.push_back({.pixels = 2, .positions = 2, .taps = 1});
    Tensor reals = as_reals(
        image, {image.dim(0), image.dim(1), image.size() * 2 / image.dim(0) / image.dim(1)});
    return add_blocks(as_reals(blocks, {blocks.dim(0), blocks.dim(1), blocks.dim(2) * 2}), window,
                      reals);
  }
  const int64_t planes = image.dim(0) * image.dim(1), area = image.size() / planes;
  const int64_t taps = blocks.dim(1) / image.dim(1), positions = blocks.dim(2);
  dispatch(kFloats + TypeList<uint64_t>(), blocks.dtype(), [&]<class T>() {
    parallel_for(planes, taps * positions, [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        scatter_patches(window, taps, {0, positions}, blocks.data<T>() + plane * taps * positions,
                        image.data<T>() + plane * area);
      }
    });
  });
}

Kernel col2im(const Node& node) {
  node.widen_halves();
  const auto input = node.required("input");
  const auto image_shape = node.required("image_shape");
  const auto block_shape = node.required("block_shape");
  const auto output = node.output();
  const WindowAttributes attributes(node);
  return [=](Frame& frame) {
    const Tensor& x = frame[input];
    const Shape pixels = integers_of(frame, image_shape), block = integers_of(frame, block_shape);
    require(x.dtype() != DType::String, input, " holds strings, which cannot be added");
    require(!pixels.empty() && std::ranges::min(pixels) >= 0, image_shape, " is ", pixels,
            ", but needs a length of 0 or more for each spatial axis");
    require(block.size() == pixels.size() && std::ranges::min(block) > 0, block_shape, " is ",
            block, ", but needs a length of 1 or more for each of ", image_shape, ", which is ",
            pixels);
    const Window window = attributes.over(pixels, block);
    const int64_t taps = element_count(block);
    const int64_t positions = count_of(window, &WindowAxis::positions);
    require(x.rank() == 3 && x.dim(1) % taps == 0 && x.dim(2) == positions, input, " has shape ",
            x.shape(), ", but needs [batch, channels * ", taps, ", ", positions, "]");

    // Integers wrap to the same bits at any width, and a sum of bools is whether any is true.
    const DType dtype = is_float(x.dtype()) || is_complex(x.dtype()) ? x.dtype() : DType::UInt64;
    Tensor y = Tensor::zeros(dtype, Images{x.dim(0), x.dim(1) / taps, pixels}.shape());
    if (x.size() > 0 && y.size() > 0) add_blocks(x.to(dtype), window, y);
    frame.set(output, y.to(x.dtype()));
  };
}

void infer_col2im(const Node& /*node*/, Inference& infer) {
  const Lengths x = infer.shape("input", 3);
  infer.set(joined({x[0], floor_divide(x[1], product(infer.elements("block_shape")))},
                   infer.elements("image_shape")));
}

}  // namespace

void register_col2im(Registry& registry) { registry.add("Col2Im", {col2im, infer_col2im}); }

}  // namespace onnxrun::ops
