#include <algorithm>

#include "ops/nn/conv_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/nn/conv_loops_simd.cc"
// The order matters.
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

static_assert(HWY_MAX_BYTES <= 4 * kMostLanes);

void gather_pieces_here(const Pieces& pieces, const float* HWY_RESTRICT line,
                        float* HWY_RESTRICT rows) {
  const auto [line_length, first, step, length, count, row_stride] = pieces;
  const int64_t last_whole =
      line_length - (length + lane_count() - 1) / lane_count() * lane_count();
  for (int64_t i = 0, at = first; i < count; ++i, at += step, rows += row_stride) {
    if (at >= 0 && at <= last_whole) {
      for (int64_t k = 0; k < length; k += lane_count())
        Whole{k}.store(Whole{k}.load(line + at), rows);
      continue;
    }
    const int64_t begin = std::clamp<int64_t>(-at, 0, length),
                  end = std::clamp(line_length - at, begin, length);
    for (int64_t k = 0; k < begin; k += lane_count()) Whole{k}.store(splat(0), rows);
    for (int64_t k = begin; k < length; k += lane_count()) {
      const Floats part = k < end ? hn::LoadN(FloatTag(), line + (at + k), end - k) : splat(0);
      Whole{k}.store(part, rows);
    }
  }
}

void scatter_pieces_here(const Pieces& pieces, const float* HWY_RESTRICT rows,
                         float* HWY_RESTRICT line) {
  const auto [line_length, first, step, length, count, row_stride] = pieces;
  for (int64_t i = 0, at = first; i < count; ++i, at += step, rows += row_stride) {
    const int64_t end = std::min(line_length - at, length);
    int64_t k = std::max<int64_t>(-at, 0);
    for (; k + lane_count() <= end; k += lane_count())
      Whole{at + k}.store(hn::Add(Whole{at + k}.load(line), Whole{k}.load(rows)), line);
    HWY_UNROLL(1)
    for (; k < end; ++k) line[at + k] += rows[k];
  }
}

// Where the lanes of a vector of results find their inputs. The last is the slowest.
enum class Lanes : uint8_t {
  Whole,    // In the same lanes.
  Short,    // Likewise, in the vector that ends a pixel.
  Shared,   // They are all of one group.
  Quads,    // Each block of four is a group.
  Picking,  // Each anywhere in one vector.
};

// Some results by some vectors of channels.
template <int kCount, int kVectors, Lanes kLanes>
HWY_INLINE void channelwise_tile(const Stretch& stretch, const ChannelwiseFilters& filters,
                                 int64_t channel, const float* x, float* y) {
  constexpr bool kIsWhole = kLanes != Lanes::Short && kLanes != Lanes::Picking;
  const int64_t lanes = lane_count(), step = stretch.x_step;
  const auto width = static_cast<size_t>(std::min(lanes, filters.channels - channel));
  const auto load = [&](const float* from) HWY_ATTR {
    return kIsWhole ? hn::LoadU(FloatTag(), from) : hn::LoadN(FloatTag(), from, width);
  };
  Floats sums[kCount][kVectors];
  HWY_UNROLL(8)
  for (int n = 0; n < kCount * kVectors; ++n) {
    const int v = n % kVectors;
    sums[n / kVectors][v] = filters.bias ? load(filters.bias + channel + v * lanes) : splat(0);
  }
  const int64_t source =
      kLanes == Lanes::Picking || kLanes == Lanes::Shared ? filters.sources[channel] : channel;
  for (const TapPlace& tap : stretch.taps) {
    const float *pixel = x + (tap.pixel + source),
                *weights = filters.weights + tap.weights + channel;
    if constexpr (kLanes == Lanes::Picking) {
      const Ints picks = hn::Sub(hn::LoadU(IntTag(), filters.sources + channel),
                                 hn::Set(IntTag(), static_cast<int32_t>(source)));
      const auto readable = static_cast<size_t>(std::min(lanes, filters.x_channels - source));
      Floats given[kCount];
      HWY_UNROLL(8)
      for (int i = 0; i < kCount; ++i) given[i] = hn::LoadN(FloatTag(), pixel + i * step, readable);
      for (int32_t input = 0; input < filters.inputs; ++input, weights += filters.channels) {
        const Floats weight = load(weights);
        const auto order = hn::IndicesFromVec(FloatTag(), hn::Add(picks, hn::Set(IntTag(), input)));
        HWY_UNROLL(8)
        for (int i = 0; i < kCount; ++i)
          sums[i][0] = hn::MulAdd(hn::TableLookupLanes(given[i], order), weight, sums[i][0]);
      }
    } else if constexpr (kLanes == Lanes::Shared) {
      const int64_t apart = filters.sources[channel + (kVectors - 1) * lanes] - source;
      for (const float* end = pixel + filters.inputs; pixel != end;
           ++pixel, weights += filters.channels) {
        HWY_UNROLL(8)
        for (int n = 0; n < kCount * kVectors; ++n) {
          const int i = n % kCount, v = n / kCount;
          sums[i][v] =
              hn::MulAdd(splat(pixel[i * step + v * apart]), load(weights + v * lanes), sums[i][v]);
        }
      }
    } else if constexpr (kLanes == Lanes::Quads) {
      HWY_UNROLL(8)
      for (int n = 0; n < kCount * kVectors; ++n) {
        const int i = n % kCount, v = n / kCount;
        const Floats given = load(pixel + i * step + v * lanes);
        const auto add = [&](int input, Floats term) HWY_ATTR {
          sums[i][v] =
              hn::MulAdd(term, load(weights + input * filters.channels + v * lanes), sums[i][v]);
        };
        add(0, hn::Broadcast<0>(given)), add(1, hn::Broadcast<1>(given));
        add(2, hn::Broadcast<2>(given)), add(3, hn::Broadcast<3>(given));
      }
    } else {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        const Floats weight = load(weights + v * lanes);
        HWY_UNROLL(8)
        for (int i = 0; i < kCount; ++i)
          sums[i][v] = hn::MulAdd(load(pixel + i * step + v * lanes), weight, sums[i][v]);
      }
    }
  }
  const int64_t y_step = stretch.y_step;
  const Bounds<float>* bounds = filters.bounds;
  const auto [low, high] = bounds ? *bounds : Bounds<float>{};
  HWY_UNROLL(8)
  for (int n = 0; n < kCount * kVectors; ++n) {
    const int i = n / kVectors, v = n % kVectors;
    float* to = y + i * y_step + channel + v * lanes;
    if (bounds) sums[i][v] = at_most(at_least(sums[i][v], low), high);
    if (!kIsWhole && width < hn::Lanes(FloatTag())) {
      hn::StoreN(sums[i][v], FloatTag(), to, width);
    } else {
      hn::StoreU(sums[i][v], FloatTag(), to);
    }
  }
}

template <int kCount>
void channelwise_pixels(const Stretch& stretch, const ChannelwiseFilters& filters, const float* x,
                        float* y) {
  const int64_t lanes = lane_count();
  int64_t channel = 0;
  const auto take = [&]<int kVectors, Lanes kLanes>() HWY_ATTR {
    for (; channel + kVectors * lanes <= filters.channels; channel += kVectors * lanes)
      channelwise_tile<kCount, kVectors, kLanes>(stretch, filters, channel, x, y);
  };
  if (!filters.sources) {
    // Enough sums at once that none waits for the one before.
    take.template operator()<kCount == 1 ? 4 : 2, Lanes::Whole>();
    take.template operator()<1, Lanes::Whole>();
    if (channel < filters.channels)
      channelwise_tile<kCount, 1, Lanes::Short>(stretch, filters, channel, x, y);
    return;
  }
  if (filters.outputs % lanes == 0) {
    take.template operator()<2, Lanes::Shared>();
    take.template operator()<1, Lanes::Shared>();
  } else if (filters.inputs == 4 && filters.outputs == 4) {
    take.template operator()<2, Lanes::Quads>();
  }
  for (; channel < filters.channels; channel += lanes)
    channelwise_tile<kCount, 1, Lanes::Picking>(stretch, filters, channel, x, y);
}

void sum_channelwise_here(const Stretch& stretch, const ChannelwiseFilters& filters, const float* x,
                          float* y) {
  int64_t i = 0;
  // A last tile overlaps the one before, unless it has only one result to add.
  for (; stretch.count >= 4 && i + 1 < stretch.count; i += 4) {
    const int64_t at = std::min(i, stretch.count - 4);
    channelwise_pixels<4>(stretch, filters, x + at * stretch.x_step, y + at * stretch.y_step);
  }
  for (; i < stretch.count; ++i)
    channelwise_pixels<1>(stretch, filters, x + i * stretch.x_step, y + i * stretch.y_step);
}

template <int kVectors = kLineVectors>
void sum_shifted_by(const LineFilter& filter, const float* x, float* y, int64_t length) {
  if constexpr (kVectors > 1) {
    if (length < kVectors * lane_count()) return sum_shifted_by<kVectors / 2>(filter, x, y, length);
  }
  cover(length, kVectors * lane_count(), [&](int64_t at) HWY_ATTR {
    Floats sums[kVectors];
    HWY_UNROLL(8)
    for (Floats& sum : sums) sum = splat(filter.bias);
    for (const float* weight = filter.weights; const int64_t offset : filter.offsets) {
      const Floats by = splat(*weight++);
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v)
        sums[v] = hn::MulAdd(Whole{v * lane_count()}.load(x + offset + at), by, sums[v]);
    }
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) Whole{v * lane_count()}.store(sums[v], y + at);
  });
}

void sum_shifted_here(const LineFilter& filter, const float* x, float* y, int64_t length) {
  sum_shifted_by(filter, x, y, length);
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(gather_pieces_here);
void gather_pieces(const Pieces& pieces, const float* line, float* rows) {
  HWY_DYNAMIC_DISPATCH(gather_pieces_here)(pieces, line, rows);
}

HWY_EXPORT(scatter_pieces_here);
void scatter_pieces(const Pieces& pieces, const float* rows, float* line) {
  HWY_DYNAMIC_DISPATCH(scatter_pieces_here)(pieces, rows, line);
}

HWY_EXPORT(sum_shifted_here);
void sum_shifted(const LineFilter& filter, const float* x, float* y, int64_t length) {
  HWY_DYNAMIC_DISPATCH(sum_shifted_here)(filter, x, y, length);
}

HWY_EXPORT(sum_channelwise_here);
void sum_channelwise(const Stretch& stretch, const ChannelwiseFilters& filters, const float* x,
                     float* y) {
  HWY_DYNAMIC_DISPATCH(sum_channelwise_here)(stretch, filters, x, y);
}

}  // namespace onnxrun::ops
#endif
