// Building blocks for vector loops on floats. Include it after <hwy/foreach_target.h>: in place of
// an include guard it has Highway's toggle, so that it is read once for each instruction set.
#if defined(ONNXRUN_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_SIMD_INL_H
#undef ONNXRUN_SIMD_INL_H
#else
#define ONNXRUN_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// Adding this rounds to an integer, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

HWY_INLINE Floats splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE int64_t lane_count() { return static_cast<int64_t>(hn::Lanes(FloatTag())); }

/// Where a loop is: at a whole vector, or at the shorter one that ends a row.
struct Whole {
  int64_t at;
  HWY_INLINE Floats load(const float* row) const { return hn::LoadU(FloatTag(), row + at); }
  HWY_INLINE void store(Floats v, float* row) const { hn::StoreU(v, FloatTag(), row + at); }
  /// `v`, with `filler` in the lanes beyond the row.
  HWY_INLINE Floats within(Floats v, float /*filler*/) const { return v; }
};
struct Partial {
  int64_t at;
  size_t count;
  HWY_INLINE Floats load(const float* row) const { return hn::LoadN(FloatTag(), row + at, count); }
  HWY_INLINE void store(Floats v, float* row) const { hn::StoreN(v, FloatTag(), row + at, count); }
  HWY_INLINE Floats within(Floats v, float filler) const {
    return hn::IfThenElse(hn::FirstN(FloatTag(), count), v, splat(filler));
  }
};

template <class Visit>
HWY_INLINE HWY_FLATTEN void for_each_vector(int64_t begin, int64_t end, const Visit& visit) {
  for (; begin + lane_count() <= end; begin += lane_count()) visit(Whole{begin});
  if (begin < end) visit(Partial{begin, static_cast<size_t>(end - begin)});
}

template <class Function>
HWY_INLINE HWY_FLATTEN void map_vectors(const float* x, float* y, int64_t count,
                                        Function function) {
  // The steps of a function wait for each other, so those of several vectors take turns.
  constexpr int kAtOnce = 4;
  int64_t at = 0;
  for (; at + kAtOnce * lane_count() <= count; at += kAtOnce * lane_count()) {
    Floats some[kAtOnce];
    HWY_UNROLL(4)
    for (int i = 0; i < kAtOnce; ++i) some[i] = function(Whole{at + i * lane_count()}.load(x));
    HWY_UNROLL(4)
    for (int i = 0; i < kAtOnce; ++i) Whole{at + i * lane_count()}.store(some[i], y);
  }
  for_each_vector(at, count, [=](auto place) HWY_ATTR { place.store(function(place.load(x)), y); });
}

/// Visits steps of `lanes` that cover a length of at least that. The last may overlap its
/// neighbour.
template <class Visit>
HWY_INLINE void cover(int64_t length, int64_t lanes, const Visit& visit) {
  for (int64_t at = 0; at < length; at += lanes) visit(HWY_MIN(at, length - lanes));
}

/// Adds up term(place) over a row. Short runs are summed in float and their totals in double, so
/// the error does not grow with the length.
template <class Term>
HWY_INLINE double sum_vectors(int64_t count, Term term) {
  const int64_t run = 32 * lane_count();
  double total = 0;
  for (int64_t first = 0; first < count; first += run) {
    Floats sum = splat(0);
    for_each_vector(first, HWY_MIN(first + run, count),
                    [&](auto place) HWY_ATTR { sum = hn::Add(sum, place.within(term(place), 0)); });
    total += hn::ReduceSum(FloatTag(), sum);
  }
  return total;
}

/// A vector whose blocks of 16 bytes each come from the place that place_of(block) gives.
template <int kFirst = 0, class D, class Places>
HWY_INLINE hn::Vec<D> load_blocks(D d, const Places& place_of) {
  constexpr int kBlocks = HWY_MAX_LANES_D(D) * sizeof(hn::TFromD<D>) / 16;
  if constexpr (kBlocks <= 1) {
    return hn::LoadU(d, place_of(kFirst));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks<kFirst + kBlocks / 2>(half, place_of),
                       load_blocks<kFirst>(half, place_of));
  }
}

/// Transposes the square that these vectors have in each block of 16 bytes, by shuffling its two
/// halves together log2(kSide) times.
template <class D, int kSide>
HWY_INLINE void transpose_in_blocks(D d, hn::Vec<D> (&lines)[kSide]) {
  hn::Vec<D> next[kSide];
  HWY_UNROLL(4)
  for (int done = 1; done < kSide; done *= 2) {
    HWY_UNROLL(8)
    for (int i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSide; ++i) lines[i] = next[i];
  }
}

/// Coefficients run from the constant term upward.
template <class... Higher>
HWY_INLINE Floats polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// a > b ? a : b, which gives `b` if either is NaN. Highway's Max does just that only on x86.
HWY_INLINE Floats greater_or_else(Floats a, Floats b) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Max(a, b)
                                                : hn::IfThenElse(hn::Gt(a, b), a, b);
}
HWY_INLINE Floats less_or_else(Floats a, Floats b) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Min(a, b)
                                                : hn::IfThenElse(hn::Lt(a, b), a, b);
}

/// These pass a NaN in `x`.
HWY_INLINE Floats at_least(Floats x, float low) { return greater_or_else(splat(low), x); }
HWY_INLINE Floats at_most(Floats x, float high) { return less_or_else(splat(high), x); }

}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
