#include "ops/nn/conv_fast.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/nn/conv_loops.h"
#include "ops/support/operands.h"
#include "ops/support/strided.h"

namespace onnxrun::ops {
namespace {

ConvFilters::Method method_for(const Convolution& convolution, int64_t taps) {
  using enum ConvFilters::Method;
  const int64_t groups = convolution.groups, inputs = convolution.input.channels / groups,
                outputs = convolution.output.channels / groups;
  if (groups > 1 && outputs <= 8 && fits_channelwise(groups, inputs, outputs)) return Channelwise;
  const bool is_forward = convolution.direction == Direction::Forward;
  return is_forward && outputs <= 6 && inputs * taps >= 16 * outputs ? Dots : Panels;
}

// Nanoseconds for each position, fitted to random convolutions. Only their order matters.
struct Costs {
  double plain, fast, transposes;
};

Costs costs_of(const Convolution& convolution) {
  const bool is_forward = convolution.direction == Direction::Forward;
  const WindowAxis& last = convolution.window.back();
  double taps = 1, pixels = 1;
  for (const WindowAxis& axis : convolution.window) {
    taps *= static_cast<double>(axis.taps);
    pixels *= static_cast<double>(axis.pixels) / static_cast<double>(axis.positions);
  }
  const auto groups = static_cast<double>(convolution.groups);
  const auto inputs = static_cast<double>(convolution.input.channels),
             outputs = static_cast<double>(convolution.output.channels);
  const double under_window = is_forward ? inputs : outputs,
               at_position = is_forward ? outputs : inputs;
  const double patch = taps * under_window, products = taps * inputs * outputs / groups;
  const double plain =
      patch * ((last.stride == 1 ? 0.25 : 0.55) + 3.3 / static_cast<double>(last.positions)) +
      0.012 * products + 0.1 * (at_position + (is_forward ? 0 : under_window * pixels));
  const double transposes =
      0.25 * ((under_window > 1 ? under_window * pixels : 0) + (at_position > 1 ? at_position : 0));
  if (method_for(convolution, static_cast<int64_t>(taps)) == ConvFilters::Method::Channelwise) {
    const auto vectors =
        static_cast<double>(ceil_divide(convolution.output.channels, float_lanes()));
    return {plain,
            (convolution.output.channels / convolution.groups % float_lanes() == 0 ? 0.3 : 0.6) *
                vectors * taps * inputs / groups,
            transposes};
  }
  const bool joins_taps = groups == 1 && last.dilation == 1;
  const double pieces = is_forward && groups == 1 && is_pointwise(convolution.window)
                            ? 0
                            : groups * taps / static_cast<double>(joins_taps ? last.taps : 1);
  const double idle_lanes = is_forward ? std::max(1.0, 8 * groups / outputs) : 1;
  return {plain, 3.3 * pieces + 0.01 * products * idle_lanes, transposes};
}

double cost_of_lines(const Convolution& convolution) {
  const Window& window = convolution.window;
  const int64_t length = line_length(window), lanes = float_lanes();
  if (convolution.direction != Direction::Forward || window.back().stride > 1 || length < lanes)
    return HUGE_VAL;
  auto padded = static_cast<double>(convolution.input.channels);
  bool has_padding = false;
  for (const WindowAxis& axis : window) {
    if (axis.before < 0 || axis.after < 0) return HUGE_VAL;
    has_padding = has_padding || axis.before + axis.after > 0;
    padded *= static_cast<double>(axis.before + axis.pixels + axis.after) /
              static_cast<double>(axis.positions);
  }
  // A few vectors at once take as long as several more, since each sum waits for its last term.
  const auto vectors = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::min<int64_t>(length / lanes, kLineVectors)));
  const auto steps =
      static_cast<double>(ceil_divide(length, vectors * lanes) * std::max<int64_t>(vectors, 5));
  const double line = 0.25 * steps * static_cast<double>(element_count(convolution.weights)) +
                      (20 + 0.5 * steps) * static_cast<double>(convolution.output.channels);
  return line / static_cast<double>(length) + (has_padding ? 0.2 * padded : 0);
}

}  // namespace

ConvFilters::ConvFilters(const Convolution& convolution, const Tensor& weights) {
  const int64_t groups = convolution.groups, first = weights.dim(0) / groups;
  const int64_t size = weights.size() / groups, taps = size / first / weights.dim(1);
  const bool is_forward = convolution.direction == Direction::Forward;
  method = method_for(convolution, taps);
  grouped_shape_ = {groups, first, weights.dim(1), taps};
  order_ = method != Method::Channelwise ? Shape{0, 1, 3, 2}
           : is_forward                  ? Shape{3, 2, 0, 1}
                                         : Shape{3, 1, 0, 2};
  const Tensor ordered = transpose(weights.reshaped(grouped_shape_), order_);
  if (method != Method::Panels) {
    elements = ordered;
    return;
  }
  const int64_t depth = is_forward ? size / first : first;
  for (int64_t group = 0; group < groups; ++group)
    panels.emplace_back(DType::Float32, depth, size / depth, ordered.data<float>() + group * size,
                        is_forward);
}

Tensor ConvFilters::restore() const {
  Shape shape(order_.size()), inverse(order_.size());
  for (int64_t axis = 0; axis < std::ssize(order_); ++axis) {
    shape[axis] = grouped_shape_[order_[axis]];
    inverse[order_[axis]] = axis;
  }
  Tensor ordered = panels.empty() ? elements : Tensor::uninitialized(DType::Float32, shape);
  for (int64_t filled = 0; const PackedMatrix& group : panels) {
    const Tensor part = group.restore();
    copy_elements(part, 0, ordered, filled, part.size());
    filled += part.size();
  }
  return transpose(ordered, inverse);
}

ConvRoute fastest_route(const Convolution& convolution, Channels layout) {
  // Beyond this an offset could overflow.
  constexpr int64_t kLongest = 1 << 24;
  const auto is_ordinary = [](const WindowAxis& axis) {
    return std::max({axis.stride, axis.dilation, std::abs(axis.before), std::abs(axis.after)}) <=
           kLongest;
  };
  if (element_count(convolution.input.shape()) == 0 || element_count(convolution.weights) == 0 ||
      element_count(convolution.output.shape()) == 0 ||
      !std::ranges::all_of(convolution.window, is_ordinary))
    return ConvRoute::Plain;
  const Costs costs = costs_of(convolution);
  const double lines = cost_of_lines(convolution);
  const double job = costs.fast + (layout == Channels::Last ? -costs.transposes : costs.transposes);
  if (job <= std::min(costs.plain, lines)) return ConvRoute::Job;
  return lines < costs.plain ? ConvRoute::Lines : ConvRoute::Plain;
}

void convolve_fast(const ConvJob& job) {
  ConvJob clipping = job;
  const std::optional<Bounds<float>> bounds = clipping.epilogue.take_bounds();
  if (bounds) clipping.bounds = &*bounds;
  if (job.filters.method == ConvFilters::Method::Channelwise) return convolve_channelwise(clipping);
  if (job.convolution.direction == Direction::Transposed)
    return convolve_transposed_by_product(job);
  // The product keeps a NaN or an infinity to the windows that hold it.
  if (!winograd_wins(job) || !convolve_by_winograd(job)) convolve_by_product(clipping);
}

}  // namespace onnxrun::ops
