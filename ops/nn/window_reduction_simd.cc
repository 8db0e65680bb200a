#include "ops/nn/window_reduction_simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/nn/window_reduction_simd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE void maxima_at(D d, const Rows<float>& rows, int64_t column, float* maxima) {
  auto best = hn::LoadU(d, rows.first + column);
  for (int64_t row = 1; row < rows.count; ++row) {
    const auto next = hn::LoadU(d, rows.first + row * rows.step + column);
    best = hn::IfThenElse(hn::Or(hn::Gt(next, best), hn::IsNaN(next)), next, best);
  }
  hn::StoreU(best, d, maxima + column);
}

// A last vector overlaps the one before, and rows too short for one take narrower ones.
template <class D, class Step>
HWY_INLINE void cover_by(D d, int64_t first, int64_t width, const Step& step) {
  constexpr int64_t kLanes = HWY_MAX_LANES_D(D);
  if constexpr (kLanes > 1) {
    if (width < kLanes) return cover_by(hn::Half<D>(), first, width, step);
  }
  for (int64_t i = first; i < width; i += kLanes) step(d, HWY_MIN(i, width - kLanes));
}

void maxima_of(const Rows<float>& given, float* maxima) {
  const Rows<float> rows = given;  // A copy, which the stores cannot alias.
  cover_by(hn::ScalableTag<float>(), 0, rows.width,
           [&](auto d, int64_t at) HWY_ATTR { maxima_at(d, rows, at, maxima); });
}

// Several vectors at once hide the latency of the additions, and use whole cache lines.
template <int kVectors, class D>
HWY_INLINE void means_at(D d, const Rows<float>& rows, int64_t column, double scale, float* means) {
  const hn::Rebind<float, D> narrow;
  const int64_t lanes = hn::Lanes(d);
  auto a = hn::Zero(d), b = a, c = a, e = a;
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* next = rows.first + row * rows.step + column;
    a = hn::Add(a, hn::PromoteTo(d, hn::LoadU(narrow, next)));
    if constexpr (kVectors == 4) {
      b = hn::Add(b, hn::PromoteTo(d, hn::LoadU(narrow, next + lanes)));
      c = hn::Add(c, hn::PromoteTo(d, hn::LoadU(narrow, next + 2 * lanes)));
      e = hn::Add(e, hn::PromoteTo(d, hn::LoadU(narrow, next + 3 * lanes)));
    }
  }
  const auto by = hn::Set(d, scale);
  hn::StoreU(hn::DemoteTo(narrow, hn::Mul(a, by)), narrow, means + column);
  if constexpr (kVectors == 4) {
    hn::StoreU(hn::DemoteTo(narrow, hn::Mul(b, by)), narrow, means + column + lanes);
    hn::StoreU(hn::DemoteTo(narrow, hn::Mul(c, by)), narrow, means + column + 2 * lanes);
    hn::StoreU(hn::DemoteTo(narrow, hn::Mul(e, by)), narrow, means + column + 3 * lanes);
  }
}

void means_of(const Rows<float>& given, double divisor, float* means) {
  const Rows<float> rows = given;
  const hn::ScalableTag<double> d;
  const int64_t lanes = hn::Lanes(d);
  const double scale = 1 / divisor;
  int64_t i = 0;
  for (; i + 4 * lanes <= rows.width; i += 4 * lanes) means_at<4>(d, rows, i, scale, means);
  cover_by(d, i, rows.width,
           [&](auto tag, int64_t at) HWY_ATTR { means_at<1>(tag, rows, at, scale, means); });
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(maxima_of);
HWY_EXPORT(means_of);

void column_maxima(const Rows<float>& rows, float* maxima) {
  HWY_DYNAMIC_DISPATCH(maxima_of)(rows, maxima);
}

void column_means(const Rows<float>& rows, double divisor, float* means) {
  HWY_DYNAMIC_DISPATCH(means_of)(rows, divisor, means);
}

}  // namespace onnxrun::ops
#endif
