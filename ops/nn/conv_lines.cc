// A convolution with few filters to a group, on channels first. A line of results is a weighted sum
// of shifted lines of the padded image, so the lanes of a vector are pixels.
#include <algorithm>

#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_loops.h"
#include "ops/support/strided.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

Tensor with_padding(const Tensor& x, const Window& window) {
  Shape shape = x.shape();
  for (size_t i = 0; i < window.size(); ++i) shape[i + 2] += window[i].before + window[i].after;
  if (shape == x.shape()) return x;
  Tensor padded = Tensor::zeros(DType::Float32, shape);
  const Strides strides = dense_strides(shape);
  int64_t corner = 0;
  for (size_t i = 0; i < window.size(); ++i) corner += window[i].before * strides[i + 2];
  copy_block(x.shape(), x, {0, dense_strides(x.shape())}, padded, {corner, strides});
  return padded;
}

// Each offset gives way to `count` that start with it.
void spread(std::vector<int64_t>& offsets, int64_t count, int64_t step) {
  std::vector<int64_t> more;
  for (const int64_t offset : offsets) {
    for (int64_t i = 0; i < count; ++i) more.push_back(offset + i * step);
  }
  offsets = std::move(more);
}

}  // namespace

int64_t line_length(const Window& window) {
  return is_pointwise(window) ? count_of(window, &WindowAxis::positions) : window.back().positions;
}

Tensor convolve_lines(const Convolution& convolution, const Tensor& x, const Tensor& w,
                      const Tensor* bias) {
  const Window& window = convolution.window;
  const Tensor padded = with_padding(x, window);
  const Strides strides = dense_strides(padded.shape());
  const int64_t groups = convolution.groups, inputs = convolution.input.channels / groups,
                outputs = convolution.output.channels / groups;
  const int64_t length = line_length(window), positions = count_of(window, &WindowAxis::positions);
  std::vector<int64_t> taps{0}, lines{0};
  spread(taps, inputs, strides[1]);
  for (size_t i = 0; i < window.size(); ++i) {
    spread(taps, window[i].taps, window[i].dilation * strides[i + 2]);
    if (i + 1 < window.size() && length < positions)
      spread(lines, window[i].positions, window[i].stride * strides[i + 2]);
  }

  constexpr int64_t kStaysInCache = 1024;
  const int64_t parts = std::max<int64_t>(length / kStaysInCache, 1),
                count = std::ssize(lines) * parts;
  Tensor y = Tensor::uninitialized(DType::Float32, convolution.output.shape());
  const int64_t cost = length / parts * outputs * (std::ssize(taps) / 8 + 1);
  parallel_for(convolution.input.batch * groups * count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = task / count, line = task % count / parts, part = task % parts;
      const int64_t first = part * length / parts, last = (part + 1) * length / parts;
      const float* from = padded.data<float>() + block * inputs * strides[1] + lines[line] + first;
      float* to = y.data<float>() + block * outputs * positions + line * length + first;
      for (int64_t i = 0, filter = block % groups * outputs; i < outputs; ++i, ++filter) {
        sum_shifted({taps, w.data<float>() + filter * std::ssize(taps),
                     bias ? bias->data<float>()[filter] : 0},
                    from, to + i * positions, last - first);
      }
    }
  });
  return y;
}

}  // namespace onnxrun::ops
