#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "ops/quantize/integer_panels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantize/integer_panels_simd.cc"
// The order matters.
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ops/quantize/byte_dots_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

using ByteTag = hn::Rebind<uint8_t, ShortTag>;  // One for each of a panel's columns.

// Without VNNI the products need registers of their own.
template <bool kVnni>
constexpr int kByteRows = !kVnni               ? 5
                          : HWY_MAX_BYTES > 32 ? 8
                                               : 6;
constexpr int kShortRows = 5;
constexpr int64_t kMostWidth = HWY_MAX_BYTES / 2;

int64_t panel_width_here() { return 2 * lane_count(); }

HWY_INLINE Ints add_pairs(Shorts a, Shorts b, Ints sum) {
  const Ints pairs = hn::WidenMulPairwiseAdd(IntTag(), a, b);
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  // GCC would keep each sum under two types, and run out of registers.
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(pairs.raw));
#else
  sum = hn::Add(sum, pairs);
#endif
  return sum;
}

// Rounds half to even, adds the zero point and saturates. NaN gives `low`.
class Rounder {
 public:
  Rounder(DType dtype, int32_t zero_point, float low = -kInfinity, float high = kInfinity)
      : offset_(hn::Sub(hn::Set(IntTag(), zero_point), hn::BitCast(IntTag(), splat(kRounder)))) {
    const auto least = static_cast<float>(-flip_of(dtype) - zero_point);
    low_ = splat(std::clamp(low, least, least + 255));
    high_ = splat(std::clamp(high, least, least + 255));
  }

  HWY_INLINE void store(Floats first, Floats second, uint8_t* y, int64_t count) const {
    const Shorts both = hn::OrderedDemote2To(ShortTag(), round(first), round(second));
    const auto bytes =
        hn::TruncateTo(ByteTag(), hn::BitCast(hn::RebindToUnsigned<ShortTag>(), both));
    if (count >= panel_width_here()) return hn::StoreU(bytes, ByteTag(), y);
    hn::StoreN(bytes, ByteTag(), y, count);
  }

 private:
  HWY_INLINE Ints round(Floats x) const {
    const Floats within = hn::Min(greater_or_else(x, low_), high_);
    return hn::Add(hn::BitCast(IntTag(), hn::Add(within, splat(kRounder))), offset_);
  }

  Ints offset_;
  Floats low_, high_;
};

// From rows of one panel's sums to their target.
void finish(const int32_t* sums, int64_t pitch, int64_t rows, int64_t columns, const SumTarget& c) {
  const IntTag d;
  const int64_t lanes = lane_count(), stride = c.row_stride;
  const auto load_or_zero = [&](const auto* from, auto tag, int64_t at) HWY_ATTR {
    return from ? hn::LoadU(tag, from + at) : hn::Zero(tag);
  };
  const Ints offsets[]{load_or_zero(c.offsets, d, 0), load_or_zero(c.offsets, d, lanes)};
  const Floats scales[]{load_or_zero(c.scales, FloatTag(), 0),
                        load_or_zero(c.scales, FloatTag(), lanes)};
  const Floats bias[]{load_or_zero(c.bias, FloatTag(), 0), load_or_zero(c.bias, FloatTag(), lanes)};
  const auto whole = [&](int64_t row, int half) HWY_ATTR {
    return hn::Add(hn::LoadU(d, sums + row * pitch + half * lanes), offsets[half]);
  };
  const auto scaled = [&](int64_t row, int half) HWY_ATTR {
    return hn::MulAdd(hn::ConvertTo(FloatTag(), whole(row, half)), scales[half], bias[half]);
  };
  if (c.has_bytes()) {
    const Rounder rounder(c.dtype, c.zero_point, c.low, c.high);
    auto* y = static_cast<uint8_t*>(c.data);
    for (int64_t i = 0; i < rows; ++i)
      rounder.store(scaled(i, 0), scaled(i, 1), y + i * stride, columns);
    return;
  }
  auto* y = static_cast<int32_t*>(c.data);
  const float low = c.low, high = c.high;
  const bool is_scaled = c.dtype == DType::Float32;
  for (int64_t i = 0; i < rows; ++i) {
    HWY_UNROLL(2)
    for (int half = 0; half < 2; ++half) {
      const Ints bits = is_scaled ? hn::BitCast(d, at_most(at_least(scaled(i, half), low), high))
                                  : whole(i, half);
      if (columns == 2 * lanes) {
        hn::StoreU(bits, d, y + i * stride + half * lanes);
      } else if (columns > half * lanes) {
        hn::StoreN(bits, d, y + i * stride + half * lanes, columns - half * lanes);
      }
    }
  }
}

void finish_sums_here(const int32_t* sums, int64_t rows, int64_t columns, const SumTarget& c) {
  for (int64_t j = 0, width = panel_width_here(); j < columns; j += width)
    finish(sums + j, columns, rows, std::min(width, columns - j), c.from(0, j));
}

// What the rows' zero point adds to one vector of a panel's sums.
HWY_INLINE Ints start_of_sums(int32_t zero_point, const IntegerPanels& b, int64_t panel,
                              int64_t vector) {
  return hn::Mul(hn::Set(IntTag(), -zero_point),
                 hn::LoadU(IntTag(), b.column_sums + (2 * panel + vector) * lane_count()));
}

// Some rows by one panel, summed in registers.
template <bool kVnni, int kRows = kByteRows<kVnni>>
HWY_NOINLINE void integer_tile(int64_t rows, const IntegerRows<uint8_t>& a, int64_t first,
                               const IntegerPanels& b, int64_t panel,
                               int32_t* HWY_RESTRICT target) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return integer_tile<kVnni, kRows - 1>(rows, a, first, b, panel, target);
  }
  const int64_t width = panel_width_here(), length = (b.segment_length + 3) / 4 * 4;
  const Ints start[]{start_of_sums(a.zero_point, b, panel, 0),
                     start_of_sums(a.zero_point, b, panel, 1)};
  Ints sums[kRows][2];
  const uint8_t* starts[kRows];
  HWY_UNROLL(8)
  for (int i = 0; i < kRows; ++i) {
    sums[i][0] = start[0], sums[i][1] = start[1];
    starts[i] = a.data + a.starts[first + i];
  }
  const auto add_row = [&](const int8_t* row, int64_t k) HWY_ATTR __attribute__((always_inline)) {
    const hn::Repartition<int8_t, IntTag> d;
    const auto left = hn::LoadU(d, row), right = hn::LoadU(d, row + 2 * width);
    [[maybe_unused]] const Shorts ones = hn::Set(ShortTag(), 1);
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      const auto x = four_bytes(starts[i] + k);
      if constexpr (kVnni) {
        sums[i][0] = add_quads(x, left, sums[i][0]);
        sums[i][1] = add_quads(x, right, sums[i][1]);
      } else {
        sums[i][0] = add_pairs(hn::SatWidenMulPairwiseAdd(ShortTag(), x, left), ones, sums[i][0]);
        sums[i][1] = add_pairs(hn::SatWidenMulPairwiseAdd(ShortTag(), x, right), ones, sums[i][1]);
      }
    }
  };
  const int8_t* row = b.data + panel * width * length * std::ssize(a.segments);
  for (const int64_t segment : a.segments) {
    for (int64_t k = segment; k < segment + length; k += 4, row += 4 * width) add_row(row, k);
  }
  for (int64_t i = b.first_further[panel], end = b.first_further[panel + 1]; !kVnni && i < end; ++i)
    add_row(b.further_rows + i * 4 * width,
            a.segments[b.further_places[i].segment] + b.further_places[i].offset);
  HWY_UNROLL(16)
  for (int n = 0; n < 2 * kRows; ++n)
    hn::Store(sums[n / 2][n % 2], IntTag(), target + n * lane_count());
}

// The same for rows of shorts, with the weights widened in registers. A column's sum is in two
// lanes, so a tall tile takes half a panel at a time.
template <int kRows = kShortRows>
HWY_NOINLINE void wide_tile(int64_t rows, const IntegerRows<int16_t>& a, int64_t first,
                            const IntegerPanels& b, int64_t panel, int32_t* HWY_RESTRICT target) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return wide_tile<kRows - 1>(rows, a, first, b, panel, target);
  }
  constexpr int kVectors = kRows <= 2 ? 4 : 2;
  const int64_t width = panel_width_here(), length = (b.segment_length + 3) / 4 * 4;
  const int16_t* starts[kRows];
  HWY_UNROLL(8)
  for (int i = 0; i < kRows; ++i) starts[i] = a.data + a.starts[first + i];
  for (int64_t part = 0; part < 4; part += kVectors) {
    Ints sums[kRows][kVectors];
    HWY_UNROLL(16)
    for (int n = 0; n < kRows * kVectors; ++n)
      sums[n / kVectors][n % kVectors] = hn::Zero(IntTag());
    const int8_t* row = b.data + (panel * length * std::ssize(a.segments) + part) * width;
    for (const int64_t segment : a.segments) {
      for (int64_t k = segment; k < segment + length; k += 4, row += 4 * width) {
        Shorts weights[kVectors];
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          weights[v] =
              hn::PromoteTo(ShortTag(), hn::LoadU(hn::Rebind<int8_t, ShortTag>(), row + v * width));
        }
        HWY_UNROLL(8)
        for (int i = 0; i < kRows; ++i) {
          int64_t four = 0;
          std::memcpy(&four, starts[i] + k, sizeof four);
          const Shorts x =
              hn::BitCast(ShortTag(), hn::Set(hn::Repartition<int64_t, IntTag>(), four));
          HWY_UNROLL(4)
          for (int v = 0; v < kVectors; ++v) sums[i][v] = add_pairs(x, weights[v], sums[i][v]);
        }
      }
    }
    HWY_UNROLL(16)
    for (int n = 0; n < kRows * kVectors; n += 2) {
      const int i = n / kVectors, v = n % kVectors;
      hn::Store(hn::Add(hn::ConcatEven(IntTag(), sums[i][v + 1], sums[i][v]),
                        hn::ConcatOdd(IntTag(), sums[i][v + 1], sums[i][v])),
                IntTag(), target + i * width + (part + v) / 2 * lane_count());
    }
  }
}

// For the row that multiply_by_nibbles() makes. Sixteen products of four bits fit in a short.
HWY_NOINLINE void nibble_tile(int64_t /*rows*/, const IntegerRows<uint8_t>& a, int64_t /*first*/,
                              const IntegerPanels& b, int64_t panel, int32_t* HWY_RESTRICT target) {
  constexpr int64_t kNibbleRun = 32;
  const hn::Repartition<int8_t, IntTag> d;
  const int64_t width = panel_width_here(), length = (b.segment_length + 3) / 4 * 4;
  const uint8_t* halves[]{a.data + length, a.data + 2 * length};
  const int8_t* row = b.data + panel * width * length;
  Ints sums[2];
  for (int v = 0; v < 2; ++v) sums[v] = start_of_sums(a.zero_point, b, panel, v);
  for (int64_t done = 0; done < length; done += kNibbleRun) {
    Shorts parts[2][2]{{hn::Zero(ShortTag()), hn::Zero(ShortTag())},
                       {hn::Zero(ShortTag()), hn::Zero(ShortTag())}};
    const auto add_rows = [&](int64_t count) HWY_ATTR __attribute__((always_inline)) {
      HWY_UNROLL(8)
      for (int64_t k = 0; k < count; k += 4, row += 4 * width) {
        HWY_UNROLL(4)
        for (int n = 0; n < 4; ++n) {
          parts[n / 2][n % 2] =
              add_byte_pairs(four_bytes(halves[n / 2] + done + k),
                             hn::LoadU(d, row + n % 2 * 2 * width), parts[n / 2][n % 2]);
        }
      }
    };
    done + kNibbleRun <= length ? add_rows(kNibbleRun) : add_rows(length - done);
    for (int v = 0; v < 2; ++v) {
      sums[v] = add_pairs(parts[0][v], hn::Set(ShortTag(), 1),
                          add_pairs(parts[1][v], hn::Set(ShortTag(), 16), sums[v]));
    }
  }
  for (int v = 0; v < 2; ++v) hn::Store(sums[v], IntTag(), target + v * lane_count());
}

// Less the zero point, and wrapping as the sums do.
template <class T>
std::vector<int32_t> sums_of_rows(const IntegerRows<T>& a, int64_t length) {
  std::vector<int32_t> sums;
  for (const int64_t start : a.starts) {
    uint32_t sum = 0;
    for (const int64_t segment : a.segments) {
      for (const T term : std::span(a.data + start + segment, length)) sum += term;
    }
    sums.push_back(static_cast<int32_t>(sum - a.zero_point * length * std::ssize(a.segments)));
  }
  return sums;
}

template <int kRows, auto kTile, class T>
void multiply_strips(const IntegerRows<T>& a, const IntegerPanels& b, const SumTarget& c) {
  constexpr int64_t kStripRows = int64_t{14} * kRows;
  const int64_t width = panel_width_here(), rows = std::ssize(a.starts);
  const std::vector<int32_t> row_sums =
      b.zero_points ? sums_of_rows(a, b.segment_length) : std::vector<int32_t>();
  HWY_ALIGN int32_t sums[kStripRows * kMostWidth];
  for (int64_t top = 0; top < rows; top += kStripRows) {
    const int64_t height = std::min(kStripRows, rows - top);
    for (int64_t j = 0, panel = 0; j < b.columns; j += width, ++panel) {
      for (int64_t i = 0; i < height; i += kRows)
        kTile(height - i, a, top + i, b, panel, sums + i * width);
      for (int64_t half = 0; b.zero_points && half < 2 * height; ++half) {
        const Ints zeros = hn::LoadU(IntTag(), b.zero_points + j + half % 2 * lane_count());
        int32_t* place = sums + half * lane_count();
        hn::Store(hn::NegMulAdd(zeros, hn::Set(IntTag(), row_sums[top + half / 2]),
                                hn::Load(IntTag(), place)),
                  IntTag(), place);
      }
      finish(sums, width, height, std::min(width, b.columns - j), c.from(top, j));
    }
  }
}

// One row would spend its time on widening weights. It is followed by its low and its high four
// bits, which are multiplied in its place.
void multiply_by_nibbles(const IntegerRows<uint8_t>& a, const IntegerPanels& b,
                         const SumTarget& c) {
  constexpr int64_t kFirst = 0;
  const int64_t length = (b.segment_length + 3) / 4 * 4;
  std::vector<uint8_t> row(3 * length);
  const uint8_t* x = a.data + a.starts.front() + a.segments.front();
  std::copy_n(x, length, row.begin());
  std::transform(x, x + length, row.begin() + length, [](uint8_t byte) { return byte & 15; });
  std::transform(x, x + length, row.begin() + 2 * length, [](uint8_t byte) { return byte >> 4; });
  multiply_strips<1, nibble_tile, uint8_t>({row.data(), {&kFirst, 1}, {&kFirst, 1}, a.zero_point},
                                           b, c);
}

bool products_saturate_here() { return !has_vnni(); }

void multiply_integer_panels_here(const IntegerRows<uint8_t>& a, const IntegerPanels& b,
                                  const SumTarget& c) {
  if (has_vnni())
    return multiply_strips<kByteRows<kMayHaveVnni>, integer_tile<kMayHaveVnni>>(a, b, c);
  if (b.may_saturate) return multiply_by_nibbles(a, b, c);
  multiply_strips<kByteRows<false>, integer_tile<false>>(a, b, c);
}

void multiply_shorts_here(const IntegerRows<int16_t>& a, const IntegerPanels& b,
                          const SumTarget& c) {
  multiply_strips<kShortRows, wide_tile<>>(a, b, c);
}

// Interleaving works within blocks of 16 bytes, so a vector's lower halves are four channels of
// every eight.
int64_t depthwise_place_here(int64_t channel, int64_t tap, int64_t taps) {
  const int64_t width = panel_width_here(), within = channel % width;
  const int64_t lane = within % 8 / 4 * (width / 2) + within / 8 * 4 + within % 4;
  return ((channel / width * ((taps + 1) / 2) + tap / 2) * width + lane) * 2 + tap % 2;
}

template <int kRows>
HWY_INLINE void depthwise_tile(const IntegerRows<int16_t>& a, int64_t first, const int16_t* weights,
                               int32_t* HWY_RESTRICT target) {
  const ShortTag d;
  const int64_t width = panel_width_here(), taps = std::ssize(a.segments);
  Ints sums[kRows][2];
  for (int i = 0; i < kRows; ++i) sums[i][0] = sums[i][1] = hn::Zero(IntTag());
  for (int64_t tap = 0; tap < taps; tap += 2, weights += 2 * width) {
    const int16_t *even = a.data + a.segments[tap],
                  *odd = a.data + a.segments[std::min(tap + 1, taps - 1)];
    const Shorts lower = hn::LoadU(d, weights), upper = hn::LoadU(d, weights + width);
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) {
      const Shorts x = hn::LoadU(d, even + a.starts[first + i]),
                   y = hn::LoadU(d, odd + a.starts[first + i]);
      sums[i][0] = add_pairs(hn::InterleaveLower(d, x, y), lower, sums[i][0]);
      sums[i][1] = add_pairs(hn::InterleaveUpper(d, x, y), upper, sums[i][1]);
    }
  }
  const hn::FixedTag<int32_t, 4> block;
  HWY_UNROLL(8)
  for (int n = 0; n < 2 * kRows; ++n) {
    HWY_ALIGN int32_t lanes[HWY_MAX_BYTES / 4];
    hn::Store(sums[n / 2][n % 2], IntTag(), lanes);
    for (int64_t at = 0; at < lane_count(); at += 4)
      hn::Store(hn::Load(block, lanes + at), block, target + n / 2 * width + 2 * at + n % 2 * 4);
  }
}

void multiply_channels_here(const IntegerRows<int16_t>& a, const int16_t* weights, int64_t channels,
                            const SumTarget& c) {
  constexpr int64_t kStripRows = 32;
  const int64_t width = panel_width_here(), rows = std::ssize(a.starts);
  HWY_ALIGN int32_t sums[kStripRows * kMostWidth];
  for (int64_t top = 0; top < rows; top += kStripRows) {
    const int64_t height = std::min(kStripRows, rows - top);
    for (int64_t j = 0; j < channels; j += width) {
      const IntegerRows<int16_t> part{a.data + j, a.starts, a.segments};
      const int16_t* panel = weights + j * ((std::ssize(a.segments) + 1) / 2 * 2);
      int64_t i = 0;
      for (; i + 4 <= height; i += 4) depthwise_tile<4>(part, top + i, panel, sums + i * width);
      for (; i < height; ++i) depthwise_tile<1>(part, top + i, panel, sums + i * width);
      finish(sums, width, height, std::min(width, channels - j), c.from(top, j));
    }
  }
}

void flip_row_here(const void* x, DType dtype, uint8_t* HWY_RESTRICT y, int64_t count) {
  const auto* HWY_RESTRICT bytes = static_cast<const uint8_t*>(x);
  for (int64_t i = 0, flip = flip_of(dtype); i < count; ++i) y[i] = bytes[i] ^ flip;
}

void centre_row_here(const void* x, DType dtype, int32_t zero_point, int16_t* HWY_RESTRICT y,
                     int64_t count) {
  const auto* HWY_RESTRICT bytes = static_cast<const uint8_t*>(x);
  const uint8_t flip = flip_of(dtype);
  const auto zero = static_cast<int16_t>(zero_point + flip);
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<int16_t>((bytes[i] ^ flip) - zero);
}

void dequantize_row_here(const void* x, float* HWY_RESTRICT y, int64_t count, ByteScale from) {
  const auto* HWY_RESTRICT bytes = static_cast<const uint8_t*>(x);
  const uint8_t flip = flip_of(from.dtype);
  const int32_t zero = from.zero_point + flip;
  for (int64_t i = 0; i < count; ++i)
    y[i] = static_cast<float>((bytes[i] ^ flip) - zero) * from.scale;
}

void quantize_row_here(const float* x, void* y, int64_t count, ByteScale to) {
  const Rounder rounder(to.dtype, to.zero_point);
  const Floats scale = splat(to.scale);
  const int64_t lanes = lane_count();
  const auto step = [&](const float* from, int64_t at) HWY_ATTR {
    rounder.store(hn::Div(hn::LoadU(FloatTag(), from), scale),
                  hn::Div(hn::LoadU(FloatTag(), from + lanes), scale),
                  static_cast<uint8_t*>(y) + at, count - at);
  };
  int64_t at = 0;
  for (; at + 2 * lanes <= count; at += 2 * lanes) step(x + at, at);
  if (at == count) return;
  std::array<float, kMostWidth> rest{};
  std::copy(x + at, x + count, rest.begin());
  step(rest.data(), at);
}

std::pair<float, float> range_with_zero_here(const float* x, int64_t count) {
  constexpr int kChains = 4;
  Floats low[kChains], high[kChains];
  for (int i = 0; i < kChains; ++i) low[i] = high[i] = splat(0);
  const auto include = [&](Floats v, int i) HWY_ATTR {
    v = hn::IfThenZeroElse(hn::IsNaN(v), v);
    low[i] = hn::Min(low[i], v);
    high[i] = hn::Max(high[i], v);
  };
  int64_t at = 0;
  for (; at + kChains * lane_count() <= count; at += kChains * lane_count()) {
    HWY_UNROLL(4)
    for (int i = 0; i < kChains; ++i) include(hn::LoadU(FloatTag(), x + at + i * lane_count()), i);
  }
  for_each_vector(at, count, [&](auto place) HWY_ATTR { include(place.load(x), 0); });
  for (int i = 1; i < kChains; ++i) include(low[i], 0), include(high[i], 0);
  return {hn::ReduceMin(FloatTag(), low[0]), hn::ReduceMax(FloatTag(), high[0])};
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(panel_width_here);
int64_t integer_panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width_here)(); }

HWY_EXPORT(products_saturate_here);
bool byte_products_saturate() { return HWY_DYNAMIC_DISPATCH(products_saturate_here)(); }

HWY_EXPORT(multiply_integer_panels_here);
void multiply_integer_panels(const IntegerRows<uint8_t>& a, const IntegerPanels& b,
                             const SumTarget& c) {
  HWY_DYNAMIC_DISPATCH(multiply_integer_panels_here)(a, b, c);
}

HWY_EXPORT(multiply_shorts_here);
void multiply_integer_panels(const IntegerRows<int16_t>& a, const IntegerPanels& b,
                             const SumTarget& c) {
  HWY_DYNAMIC_DISPATCH(multiply_shorts_here)(a, b, c);
}

HWY_EXPORT(finish_sums_here);
void finish_sums(const int32_t* sums, int64_t rows, int64_t columns, const SumTarget& c) {
  HWY_DYNAMIC_DISPATCH(finish_sums_here)(sums, rows, columns, c);
}

HWY_EXPORT(multiply_channels_here);
void multiply_channels(const IntegerRows<int16_t>& a, const int16_t* weights, int64_t channels,
                       const SumTarget& c) {
  HWY_DYNAMIC_DISPATCH(multiply_channels_here)(a, weights, channels, c);
}

HWY_EXPORT(depthwise_place_here);
int64_t depthwise_place(int64_t channel, int64_t tap, int64_t taps) {
  return HWY_DYNAMIC_DISPATCH(depthwise_place_here)(channel, tap, taps);
}

HWY_EXPORT(flip_row_here);
void flip_row(const void* x, DType dtype, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(flip_row_here)(x, dtype, y, count);
}

HWY_EXPORT(centre_row_here);
void centre_row(const void* x, DType dtype, int32_t zero_point, int16_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(centre_row_here)(x, dtype, zero_point, y, count);
}

HWY_EXPORT(quantize_row_here);
void quantize_row(const float* x, void* y, int64_t count, ByteScale to) {
  HWY_DYNAMIC_DISPATCH(quantize_row_here)(x, y, count, to);
}

HWY_EXPORT(dequantize_row_here);
void dequantize_row(const void* x, float* y, int64_t count, ByteScale from) {
  HWY_DYNAMIC_DISPATCH(dequantize_row_here)(x, y, count, from);
}

HWY_EXPORT(range_with_zero_here);
std::pair<float, float> range_with_zero(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(range_with_zero_here)(x, count);
}

}  // namespace onnxrun::ops
#endif
