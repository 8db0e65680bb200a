// A convolution with narrow groups, depthwise ones above all, in either direction. Each result sums
// the taps that lie on the image, with its channels across the lanes of a vector.
#include <algorithm>
#include <numeric>

#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_loops.h"
#include "ops/support/operands.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// One axis, as its results see it.
struct ResultAxis {
  int64_t results() const { return is_forward ? axis.positions : axis.pixels; }
  int64_t sources() const { return is_forward ? axis.pixels : axis.positions; }
  // Results this far apart have the same taps, but for the borders, on sources that far apart.
  int64_t period() const { return is_forward ? 1 : axis.stride; }
  int64_t source_step() const { return is_forward ? axis.stride : 1; }

  // Of a result's taps on the image, at steps of tap_step().
  Interval taps_of(int64_t result) const {
    if (is_forward) return axis.taps_on_image(result);
    const int64_t reach = result + axis.before;
    const int64_t end = std::min(axis.taps, floor_divide(reach, axis.dilation) + 1);
    int64_t tap = std::max<int64_t>(
        0, ceil_divide(reach - (axis.positions - 1) * axis.stride, axis.dilation));
    while (tap < end && (reach - tap * axis.dilation) % axis.stride != 0) ++tap;
    return tap < end ? Interval{tap, end - (end - 1 - tap) % tap_step()} : Interval{0, 0};
  }
  int64_t tap_step() const { return period() / std::gcd(period(), axis.dilation); }
  int64_t source(int64_t result, int64_t tap) const {
    return is_forward ? axis.pixel(result, tap) : (result - axis.pixel(0, tap)) / axis.stride;
  }

  // Each place, with each of the result's taps along this axis after it.
  void extend(std::span<const TapPlace> places, int64_t result, TapPlace unit,
              std::vector<TapPlace>& longer) const {
    longer.clear();
    const Interval taps = taps_of(result);
    const int64_t step = is_forward ? 1 : tap_step();
    for (const TapPlace& place : places) {
      for (int64_t tap = taps.begin; tap < taps.end; tap += step)
        longer.push_back({(place.pixel * sources() + source(result, tap)) * unit.pixel,
                          (place.weights * axis.taps + tap) * unit.weights});
    }
  }

  WindowAxis axis;
  bool is_forward;
};

struct Run {
  int64_t first, count;
};

// Results of a part of a line that have the same taps.
std::vector<Run> runs_in(const ResultAxis& axis, Interval part) {
  std::vector<Run> runs;
  for (int64_t start = part.begin; start < std::min(part.end, part.begin + axis.period());
       ++start) {
    Interval before{};
    for (int64_t result = start; result < part.end; result += axis.period()) {
      const Interval taps = axis.taps_of(result);
      if (result == start || taps.begin != before.begin || taps.end != before.end)
        runs.push_back({result, 0});
      ++runs.back().count;
      before = taps;
    }
  }
  return runs;
}

}  // namespace

bool fits_channelwise(int64_t groups, int64_t inputs, int64_t outputs) {
  const int64_t lanes = float_lanes(), channels = groups * outputs;
  for (int64_t first = 0; outputs % lanes != 0 && first < channels; first += lanes) {
    if (((std::min(first + lanes, channels) - 1) / outputs - first / outputs + 1) * inputs > lanes)
      return false;
  }
  return groups * inputs <= INT32_MAX;
}

void convolve_channelwise(const ConvJob& job) {
  const Convolution& convolution = job.convolution;
  const int64_t channels = convolution.output.channels, x_channels = convolution.input.channels;
  std::vector<int32_t> sources(job.inputs() * job.outputs() > 1 ? channels + kMostLanes : 0);
  for (int64_t i = 0; i < std::ssize(sources); ++i)
    sources[i] = static_cast<int32_t>(std::min(i, channels - 1) / job.outputs() * job.inputs());
  const ChannelwiseFilters filters{job.filters.elements.data<float>(),
                                   job.bias,
                                   job.inputs(),
                                   job.outputs(),
                                   channels,
                                   x_channels,
                                   sources.empty() ? nullptr : sources.data(),
                                   job.bounds};

  const bool is_forward = convolution.direction == Direction::Forward;
  const ResultAxis last{convolution.window.back(), is_forward};
  constexpr int64_t kPartElements = 1 << 14;
  const int64_t length = std::max(32 * last.period(), kPartElements / channels);
  std::vector<std::vector<Run>> parts;
  for (int64_t first = 0; first < last.results(); first += length)
    parts.push_back(runs_in(last, {first, std::min(first + length, last.results())}));
  const int64_t image_lines = element_count(convolution.output.spatial) / last.results();
  const int64_t cost = std::min(length, last.results()) * job.filters.elements.size() / 4;

  const auto convolve_parts = [&](int64_t begin, int64_t end) {
    std::vector<TapPlace> lines, taps;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t line = task / std::ssize(parts), part = task % std::ssize(parts);
      lines.assign(1, {line / image_lines, 0});
      int64_t pitch = image_lines;
      for (const WindowAxis& outer :
           std::span(convolution.window).first(convolution.window.size() - 1)) {
        const ResultAxis axis{outer, is_forward};
        pitch /= axis.results();
        axis.extend(lines, line / pitch % axis.results(), {1, 1}, taps);
        lines.swap(taps);
      }
      const int64_t first = line * last.results();
      for (const Run& run : parts[part]) {
        last.extend(lines, run.first, {x_channels, job.inputs() * channels}, taps);
        sum_channelwise(
            {taps, run.count, last.source_step() * x_channels, last.period() * channels}, filters,
            job.x, job.y + (first + run.first) * channels);
      }
      job.epilogue.apply(
          job.y, channels,
          {first + part * length, first + std::min((part + 1) * length, last.results())},
          {0, channels});
    }
  };
  parallel_for(convolution.input.batch * image_lines * std::ssize(parts), cost, convolve_parts);
}

}  // namespace onnxrun::ops
