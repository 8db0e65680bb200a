#include "ops/integer/integer_conv_transpose.h"

#include <algorithm>
#include <functional>

#include "ops/linear/blocks.h"
#include "ops/support/strided.h"
#include "runtime/core/parallel.h"
#include "runtime/core/wide_loop.h"

namespace onnxrun::ops {
namespace {

constexpr int64_t kSpreadRows = 120;

}  // namespace

TransposedByteFilters::TransposedByteFilters(const Tensor& weights, std::span<const int32_t> zeros)
    : inputs_(weights.dim(0)),
      outputs_(weights.dim(1)),
      taps_(weights.size() / inputs_ / outputs_),
      by_tap_(transpose(weights.reshaped({inputs_, outputs_, taps_}), Shape{2, 0, 1}).raw(),
              weights.dtype(), MatrixLayout::dense(taps_, inputs_, outputs_), zeros) {}

Tensor TransposedByteFilters::restore() const {
  return transpose(by_tap_.restore(), Shape{1, 2, 0});
}

template <class T>
void TransposedByteFilters::spread(const Window& window, IntegerRows<T> rows, int32_t* sums) const {
  const int64_t positions = count_of(window, &WindowAxis::positions), outputs = outputs_;
  Tensor products = Tensor::uninitialized(DType::Int32, {kSpreadRows, outputs});
  std::vector<int64_t> starts, pixels;
  for (int64_t tap = 0; tap < taps_ && positions > 0; ++tap) {
    starts.clear(), pixels.clear();
    for_each_run(window, tap, {0, positions}, [&](const TapRun& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        starts.push_back((run.position + i) * inputs_);
        pixels.push_back(run.pixel + i * run.step);
      }
    });
    for (int64_t first = 0; first < std::ssize(starts); first += kSpreadRows) {
      const int64_t count = std::min(kSpreadRows, std::ssize(starts) - first);
      rows.starts = std::span(starts).subspan(first, count);
      by_tap_.multiply(rows, tap, 0, outputs, {DType::Int32, products.raw(), outputs});
      run_vectorized([=, from = products.data<int32_t>(), at = &pixels[first]] {
        for (int64_t i = 0; i < count; ++i) {
          int32_t* to = sums + at[i] * outputs;
          std::transform(to, to + outputs, from + i * outputs, to, std::plus());
        }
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
  const int64_t height = even_piece(axis.pixels, std::max(kBlockBytes / 4 / outputs_ / y_pitch,
                                                          std::min(axis.stride, axis.pixels)));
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
                   by_tap_.takes_shorts() ? convolve_slice(task / slices, part, int16_t{})
                                          : convolve_slice(task / slices, part, uint8_t{});
                 }
               });
}

}  // namespace onnxrun::ops
