#include "ops/integer/integer_conv_transpose.h"

#include <algorithm>
#include <functional>

#include "ops/linear/blocks.h"
#include "ops/support/strided.h"
#include "runtime/core/parallel.h"
#include "runtime/core/wide_loop.h"

namespace onnxrun::ops {

TransposedByteFilters::TransposedByteFilters(const Tensor& weights, std::span<const int32_t> zeros)
    : inputs_(weights.dim(0)),
      outputs_(weights.dim(1)),
      taps_(weights.size() / inputs_ / outputs_),
      matrix_(transpose(weights.reshaped({inputs_, outputs_, taps_}), Shape{0, 2, 1}).raw(),
              weights.dtype(), MatrixLayout::dense(1, inputs_, taps_ * outputs_), zeros) {}

Tensor TransposedByteFilters::restore() const {
  return transpose(matrix_.restore().reshaped({inputs_, taps_, outputs_}), Shape{0, 2, 1});
}

template <class T>
void TransposedByteFilters::spread(const Window& window, IntegerRows<T> rows, int32_t* sums) const {
  const int64_t positions = count_of(window, &WindowAxis::positions), outputs = outputs_,
                columns = taps_ * outputs;
  if (positions == 0) return;
  const int64_t height = std::min(positions, block_rows(positions, columns, 4));
  Tensor patches = Tensor::uninitialized(DType::Int32, {height, columns});
  std::vector<int64_t> starts(height);
  for (int64_t i = 0; i < height; ++i) starts[i] = i * inputs_;
  for (int64_t top = 0; top < positions; top += height) {
    const int64_t count = std::min(height, positions - top);
    matrix_.multiply<T>(
        {rows.data + top * inputs_, std::span(starts).first(count), rows.segments, rows.zero_point},
        0, 0, columns, {DType::Int32, patches.raw(), columns});
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for_each_run(window, tap, {top, top + count}, [&](const TapRun& run) {
        run_vectorized(
            [=, first = patches.data<int32_t>() + (run.position - top) * columns + tap * outputs] {
              for (int64_t i = 0; i < run.count; ++i) {
                int32_t* to = sums + (run.pixel + i * run.step) * outputs;
                std::transform(to, to + outputs, first + i * columns, to, std::plus());
              }
            });
      });
    }
  }
}

// Each task has its own slice of the result, and takes every position that reaches it.
void TransposedByteFilters::apply(const Convolution& convolution, const Tensor& x, int32_t zero,
                                  const SumTarget& y) const {
  constexpr int64_t kWhole = 0;
  const WindowAxis& axis = convolution.window.front();
  const int64_t x_pitch = element_count(std::span(x.shape()).subspan(2)),
                y_pitch = element_count(convolution.output.spatial) / axis.pixels;
  // Positions that reach two slices are multiplied for both, so a slice is several windows tall.
  const int64_t extent =
      std::min(std::max((axis.taps - 1) * axis.dilation + 1, axis.stride), axis.pixels);
  const int64_t height =
      even_piece(axis.pixels, std::max(kBlockBytes / 4 / outputs_ / y_pitch, 8 * extent));
  const int64_t slices = ceil_divide(axis.pixels, height);
  const auto convolve_slice = [&]<class T>(int64_t image, Interval part, T /*type*/) {
    const auto [window, first] = WindowSlice(convolution.window, part);
    const int64_t length = window.front().positions * x_pitch, pixels = part.count() * y_pitch;
    Tensor terms = Tensor::uninitialized(dtype_of<T>, {length + 3});
    prepare_row(static_cast<const char*>(x.raw()) + (image * axis.positions + first) * x_pitch,
                x.dtype(), zero, terms.data<T>(), length);
    Tensor sums = Tensor::zeros(DType::Int32, {pixels * outputs_ + integer_panel_width()});
    spread<T>(window, {terms.data<T>(), {}, {&kWhole, 1}, prepared_zero<T>(x.dtype(), zero)},
              sums.data<int32_t>());
    finish_sums(sums.data<int32_t>(), pixels, outputs_,
                y.from((image * axis.pixels + part.begin) * y_pitch, 0));
  };
  parallel_for(x.dim(0) * slices, height * y_pitch * outputs_ * (inputs_ / 32 + 1),
               [&](int64_t begin, int64_t end) {
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t top = task % slices * height;
                   const Interval part{top, std::min(top + height, axis.pixels)};
                   matrix_.takes_shorts() ? convolve_slice(task / slices, part, int16_t{})
                                          : convolve_slice(task / slices, part, uint8_t{});
                 }
               });
}

}  // namespace onnxrun::ops
