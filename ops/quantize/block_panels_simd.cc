#include <algorithm>
#include <bit>

#include "ops/quantize/block_panels.h"
#include "ops/support/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantize/block_panels_simd.cc"
// The order matters.
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ops/quantize/byte_dots_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

using WordTag = hn::RebindToUnsigned<FloatTag>;
using Words = hn::Vec<WordTag>;

constexpr int kByteTileRows = 4;
constexpr int64_t kMostWidth = HWY_MAX_BYTES / 2;

template <class Visit>
void with_bits(int64_t bits, const Visit& visit) {
  if (bits == 4) return visit(std::integral_constant<int, 4>());
  bits == 2 ? visit(std::integral_constant<int, 2>()) : visit(std::integral_constant<int, 8>());
}

template <int kBits>
void quantize_blocks_of(const float* x, int64_t block_size, int64_t blocks, ByteRows y) {
  constexpr int kPlanes = 8 / kBits;
  const int64_t run = std::min(block_size, kRunLength);
  for (int64_t block = 0; block < blocks; ++block) {
    Floats top = splat(0), finite = splat(0);
    for_each_vector(0, block_size, [&](auto place) HWY_ATTR {
      top = hn::Max(top, hn::Abs(place.load(x)));
      finite = hn::MulAdd(place.load(x), splat(0), finite);
    });
    // NaN if any element is not finite, and then so are the results.
    const float largest = hn::ReduceMax(FloatTag(), top) + hn::ReduceSum(FloatTag(), finite);
    const float scale = largest / 127, inverse = largest > 0x1p-120F ? 127 / largest : 0;
    for (int64_t done = 0; done < block_size; done += run, x += run, y.codes += run) {
      HWY_ALIGN int32_t codes[kRunLength];
      Ints sum = hn::Zero(IntTag());
      for (int64_t at = 0; at < run; at += lane_count()) {
        const Ints rounded = hn::NearestInt(hn::Mul(hn::LoadU(FloatTag(), x + at), splat(inverse)));
        hn::Store(rounded, IntTag(), codes + at);
        sum = hn::Add(sum, rounded);
      }
      for (int64_t word = 0; word < run; word += int64_t{4} * kPlanes) {
        for (int i = 0; i < 4 * kPlanes; ++i)
          y.codes[word + i] = static_cast<int8_t>(codes[word + i % 4 * kPlanes + i / 4]);
      }
      *y.steps++ = scale;
      *y.steps++ = scale * static_cast<float>(hn::ReduceSum(IntTag(), sum));
    }
  }
}

void quantize_blocks_here(const float* x, const BlockPanels& b, ByteRows y) {
  with_bits(b.bits, [&](auto bits) { quantize_blocks_of<bits>(x, b.block_size, b.blocks, y); });
}

// A total is held in 32 bits with VNNI, and else in two parts of 16.
template <class Codes, class Bytes>
HWY_INLINE Ints add_products(Codes codes, Bytes x, Ints total) {
  return add_quads(codes, x, total);
}
template <class Codes, class Bytes>
HWY_INLINE Shorts add_products(Codes codes, Bytes x, Shorts total) {
  return add_byte_pairs(codes, x, total);
}
[[maybe_unused]] HWY_INLINE Ints total_of(Ints total, int16_t /*one*/) { return total; }
HWY_INLINE Ints total_of(Shorts total, int16_t factor) {
  return hn::WidenMulPairwiseAdd(IntTag(), total, hn::Set(ShortTag(), factor));
}

// Some rows by one panel. Without VNNI a code of 8 bits is taken in two halves, so the products
// of a run cannot saturate their 16 bits.
template <int kBits, bool kVnni, int kRows = kByteTileRows>
HWY_NOINLINE void byte_tile(int64_t rows, ByteRows a, const BlockPanels& b,
                            float* HWY_RESTRICT sums) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return byte_tile<kBits, kVnni, kRows - 1>(rows, a, b, sums);
  }
  constexpr int kPlanes = 8 / kBits, kHalves = kBits == 8 && !kVnni ? 2 : 1;
  const int64_t lanes = lane_count(), width = 2 * lanes, run = std::min(b.block_size, kRunLength);
  const int64_t depth = b.blocks * b.block_size, run_words = run * kBits / 32,
                steps = 2 * depth / run;
  const Words mask = hn::Set(WordTag(), 0x01010101U * ((1U << kBits / kHalves) - 1));
  const uint32_t* words = b.codes;
  for (int i = 0; i < 2 * kRows; ++i) hn::Store(splat(0), FloatTag(), sums + i * lanes);
  for (int64_t block = 0; block < b.blocks; ++block) {
    const float* scales = b.scales + block * width;
    prefetch(scales, kReadAhead / 4);
    for (int64_t done = 0; done < b.block_size; done += run) {
      for (int half = 0; half < kHalves; ++half) {
        using TotalTag = std::conditional_t<kVnni, IntTag, ShortTag>;
        hn::Vec<TotalTag> totals[kRows][2];
        for (int i = 0; i < kRows; ++i) totals[i][0] = totals[i][1] = hn::Zero(TotalTag());
        for (int64_t word = 0; word < run_words; ++word) {
          prefetch(words + word * width, kReadAhead);
          const Words left = hn::LoadU(WordTag(), words + word * width),
                      right = hn::LoadU(WordTag(), words + word * width + lanes);
          HWY_UNROLL(4)
          for (int plane = 0; plane < kPlanes; ++plane) {
            const int shift = plane * kBits + half * 4;
            const hn::Repartition<uint8_t, FloatTag> bytes;
            const decltype(hn::Zero(bytes)) codes[]{
                hn::BitCast(bytes, hn::And(hn::ShiftRightSame(left, shift), mask)),
                hn::BitCast(bytes, hn::And(hn::ShiftRightSame(right, shift), mask))};
            HWY_UNROLL(4)
            for (int i = 0; i < kRows; ++i) {
              const auto x = four_bytes(a.codes + i * depth + (word * kPlanes + plane) * 4);
              for (int v = 0; v < 2; ++v) totals[i][v] = add_products(codes[v], x, totals[i][v]);
            }
          }
        }
        HWY_UNROLL(8)
        for (int n = 0; n < 2 * kRows; ++n) {
          const int64_t i = n / 2, at = n % 2 * lanes;
          const Ints whole = total_of(totals[i][n % 2], half == 0 ? 1 : 16);
          Floats sum = hn::Mul(hn::ConvertTo(FloatTag(), whole), splat(a.steps[i * steps]));
          const Floats zero = b.zeros ? hn::LoadU(FloatTag(), b.zeros + block * width + at)
                                      : splat(1 << (kBits - 1));
          if (half == 0) sum = hn::NegMulAdd(zero, splat(a.steps[i * steps + 1]), sum);
          hn::Store(hn::MulAdd(sum, hn::LoadU(FloatTag(), scales + at),
                               hn::Load(FloatTag(), sums + n * lanes)),
                    FloatTag(), sums + n * lanes);
        }
      }
      words += run_words * width;
      a.codes += run;
      a.steps += 2;
    }
  }
}

void store_sums(const float* sums, int64_t rows, int64_t columns, Destination<float> c) {
  for (int64_t i = 0; i < rows; ++i, sums += 2 * lane_count()) {
    for_each_vector(0, std::min(columns, 2 * lane_count()), [&](auto place) HWY_ATTR {
      const Floats sum = place.load(sums);
      place.store(c.bias ? hn::Add(sum, place.load(c.bias)) : sum, c.data + i * c.row_stride);
    });
  }
}

void multiply_bytes_here(int64_t rows, int64_t columns, ByteRows a, const BlockPanels& b,
                         Destination<float> c) {
  const int64_t depth = b.blocks * b.block_size,
                steps = 2 * depth / std::min(b.block_size, kRunLength);
  HWY_ALIGN float sums[kByteTileRows * kMostWidth];
  for (int64_t j = 0; j < columns; j += 2 * lane_count()) {
    for (int64_t i = 0; i < rows; i += kByteTileRows) {
      with_bits(b.bits, [&](auto bits) {
        const auto tile = has_vnni() ? byte_tile<bits, kMayHaveVnni> : byte_tile<bits, false>;
        tile(rows - i, {a.codes + i * depth, a.steps + i * steps}, b.from(j), sums);
      });
      store_sums(sums, std::min<int64_t>(kByteTileRows, rows - i), columns - j, c.from(i, j));
    }
  }
}

// Calls visit(k, vector, codes less their zero points) on one panel's row of words.
template <int kBits, class Visit>
HWY_INLINE void for_each_code(const BlockPanels& b, int64_t word, int64_t block,
                              const Visit& visit) {
  const int64_t lanes = lane_count();
  prefetch(b.codes + 2 * word * lanes, kReadAhead);
  HWY_UNROLL(2)
  for (int v = 0; v < 2; ++v) {
    const Words all = hn::LoadU(WordTag(), b.codes + (2 * word + v) * lanes);
    const Floats zero = b.zeros ? hn::LoadU(FloatTag(), b.zeros + (2 * block + v) * lanes)
                                : splat(1 << (kBits - 1));
    HWY_UNROLL(16)
    for (int k = 0; k < 32 / kBits; ++k) {
      const Words code =
          hn::And(hn::ShiftRightSame(all, k * kBits), hn::Set(WordTag(), (1U << kBits) - 1));
      visit(k, v, hn::Sub(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), code)), zero));
    }
  }
}

// One row has no use for a panel twice, so each code is widened in a register.
template <int kBits>
void float_row(const float* a, const BlockPanels& b, float* sums) {
  const int64_t lanes = lane_count(), block_words = b.block_size * kBits / 32;
  Floats totals[]{splat(0), splat(0)};
  for (int64_t block = 0; block < b.blocks; ++block) {
    Floats parts[2][2]{{splat(0), splat(0)}, {splat(0), splat(0)}};
    for (int64_t word = block * block_words; word < (block + 1) * block_words;
         ++word, a += 32 / kBits) {
      for_each_code<kBits>(b, word, block, [&](int k, int v, Floats code) HWY_ATTR {
        parts[v][k % 2] = hn::MulAdd(splat(a[k]), code, parts[v][k % 2]);
      });
    }
    for (int v = 0; v < 2; ++v) {
      totals[v] = hn::MulAdd(hn::Add(parts[v][0], parts[v][1]),
                             hn::LoadU(FloatTag(), b.scales + (2 * block + v) * lanes), totals[v]);
    }
  }
  for (int v = 0; v < 2; ++v) hn::Store(totals[v], FloatTag(), sums + v * lanes);
}

template <int kBits>
void multiply_floats_of(int64_t rows, int64_t columns, const float* a, const BlockPanels& all,
                        Destination<float> c) {
  const int64_t lanes = lane_count(), width = 2 * lanes, depth = all.blocks * all.block_size;
  HWY_ALIGN float panel[kBlockDepth * kMostWidth];
  for (int64_t j = 0; j < columns; j += width) {
    const BlockPanels b = all.from(j);
    if (rows == 1) {
      float_row<kBits>(a, b, panel);
      store_sums(panel, 1, columns - j, c.from(0, j));
      continue;
    }
    for (int64_t first = 0; first < depth; first += kBlockDepth) {
      const int64_t count = std::min(kBlockDepth, depth - first);
      for (int64_t done = 0; done < count; done += 32 / kBits) {
        const int64_t block =
            (first + done) >> std::countr_zero(static_cast<uint64_t>(b.block_size));
        const float* scales = b.scales + block * width;
        for_each_code<kBits>(b, (first + done) * kBits / 32, block,
                             [&](int k, int v, Floats code) HWY_ATTR {
                               hn::Store(hn::Mul(code, hn::LoadU(FloatTag(), scales + v * lanes)),
                                         FloatTag(), panel + (done + k) * width + v * lanes);
                             });
      }
      multiply_panels<float>({rows, std::min(width, columns - j), count}, {a + first, depth},
                             {panel, width, 0}, c.part(first, count, depth).from(0, j));
    }
  }
}

void multiply_floats_here(int64_t rows, int64_t columns, const float* a, const BlockPanels& b,
                          Destination<float> c) {
  with_bits(b.bits, [&](auto bits) { multiply_floats_of<bits>(rows, columns, a, b, c); });
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(quantize_blocks_here);
void quantize_blocks(const float* x, const BlockPanels& b, ByteRows y) {
  HWY_DYNAMIC_DISPATCH(quantize_blocks_here)(x, b, y);
}

HWY_EXPORT(multiply_bytes_here);
void multiply_blocks(int64_t rows, int64_t columns, ByteRows a, const BlockPanels& b,
                     Destination<float> c) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes_here)(rows, columns, a, b, c);
}

HWY_EXPORT(multiply_floats_here);
void multiply_blocks(int64_t rows, int64_t columns, const float* a, const BlockPanels& b,
                     Destination<float> c) {
  HWY_DYNAMIC_DISPATCH(multiply_floats_here)(rows, columns, a, b, c);
}

}  // namespace onnxrun::ops
#endif
