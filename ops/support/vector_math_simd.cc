// The vectorised half of vector_math.h.
#include <cmath>

#include "ops/support/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/support/vector_math_simd.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "ops/support/simd_functions_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

// Whether a NaN comes through does not matter: it reaches the sum of the exponentials anyway.
HWY_INLINE Floats largest_of(const float* x, int64_t count) {
  Floats largest = splat(-kInfinity);
  for_each_vector(0, count, [&](auto place) HWY_ATTR {
    largest = hn::Max(largest, place.within(place.load(x), -kInfinity));
  });
  return hn::MaxOfLanes(FloatTag(), largest);
}

template <class Op>
HWY_INLINE void combine(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                        int64_t count, Op op) {
  if (a_step == 1 && b_step == 1) {
    for_each_vector(0, count,
                    [=](auto place) HWY_ATTR { place.store(op(place.load(a), place.load(b)), y); });
  } else if (a_step == 1) {
    map_vectors(a, y, count, [op, right = *b](Floats v) HWY_ATTR { return op(v, splat(right)); });
  } else if (b_step == 1) {
    map_vectors(b, y, count, [op, left = *a](Floats v) HWY_ATTR { return op(splat(left), v); });
  } else {
    const Floats result = op(splat(*a), splat(*b));
    for_each_vector(0, count, [&](auto place) HWY_ATTR { place.store(result, y); });
  }
}

void exp(const float* x, float* y, int64_t count) { map_vectors(x, y, count, exponential); }
void log(const float* x, float* y, int64_t count) { map_vectors(x, y, count, logarithm); }
void tanh(const float* x, float* y, int64_t count) { map_vectors(x, y, count, hyperbolic_tangent); }
void sigmoid(const float* x, float* y, int64_t count) { map_vectors(x, y, count, logistic); }
void erf(const float* x, float* y, int64_t count) { map_vectors(x, y, count, error_function); }
void gelu(const float* x, float* y, int64_t count) { map_vectors(x, y, count, gaussian_unit); }

// Highway's functions hold only below a size. Each other element goes to the library's, on its own,
// so that no result depends on its neighbours.
template <class T, class Fast, class Plain>
HWY_INLINE void map_within(T bound, const T* x, T* y, int64_t count, Fast fast, Plain plain) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < count; i += lanes) {
    const bool is_whole = i + lanes <= count;
    const auto v = is_whole ? hn::LoadU(d, x + i) : hn::LoadN(d, x + i, count - i);
    const auto is_usual = hn::Lt(hn::Abs(v), hn::Set(d, bound));
    const auto results = hn::IfThenElse(is_usual, fast(d, hn::IfThenElseZero(is_usual, v)), v);
    is_whole ? hn::StoreU(results, d, y + i) : hn::StoreN(results, d, y + i, count - i);
    for (auto rest = hn::Not(is_usual); !hn::AllFalse(d, rest);
         rest = hn::AndNot(hn::SetOnlyFirst(rest), rest)) {
      T& unusual = y[i + hn::FindKnownFirstTrue(d, rest)];
      unusual = plain(unusual);
    }
  }
}

// Without FMA, Highway's lose digits near a zero of the function.
constexpr float kLargestAngle = HWY_NATIVE_FMA ? 39000 : 1;

void sin(const float* x, float* y, int64_t count) {
  map_within(
      kLargestAngle, x, y, count, [](auto d, auto v) HWY_ATTR { return hn::Sin(d, v); },
      [](float v) { return std::sin(v); });
}
void cos(const float* x, float* y, int64_t count) {
  map_within(
      kLargestAngle, x, y, count, [](auto d, auto v) HWY_ATTR { return hn::Cos(d, v); },
      [](float v) { return std::cos(v); });
}
void exp_of_doubles(const double* x, double* y, int64_t count) {
  map_within(
      700.0, x, y, count, [](auto d, auto v) HWY_ATTR { return hn::Exp(d, v); },
      [](double v) { return std::exp(v); });
}

void tanh_of_doubles(const double* x, double* y, int64_t count) {
  const hn::ScalableTag<double> d;
  for (int64_t i = 0; i < count; i += lane_count() / 2) {
    const auto v = hn::LoadN(d, x + i, count - i);
    hn::StoreN(hn::IfThenElse(hn::IsNaN(v), v, hn::Tanh(d, v)), d, y + i, count - i);
  }
}

void gelu_tanh(const float* x, float* y, int64_t count) {
  constexpr float kScale = 1.59576912F;  // 2 * sqrt(2 / pi)
  map_vectors(x, y, count, [](Floats v) HWY_ATTR {
    return hn::Mul(v, logistic(hn::Mul(v, polynomial(hn::Mul(v, v), kScale, kScale * 0.044715F))));
  });
}

void swish(const float* x, float* y, int64_t count, float alpha) {
  map_vectors(x, y, count,
              [=](Floats v) HWY_ATTR { return hn::Mul(v, logistic(hn::Mul(v, splat(alpha)))); });
}

void elu(const float* x, float* y, int64_t count, float alpha, float gamma) {
  map_vectors(x, y, count, [=](Floats v) HWY_ATTR {
    const Floats below = hn::Mul(exponential_less_one(at_most(at_least(v, -20), 0)), splat(alpha));
    return hn::Mul(hn::IfThenElse(hn::Lt(v, splat(0)), below, v), splat(gamma));
  });
}

void softplus(const float* x, float* y, int64_t count) {
  map_vectors(x, y, count, [](Floats v) HWY_ATTR {
    // log(1 + small) is the logarithm of the rounded sum, plus its slope times what was lost.
    const Floats small = decay(hn::Neg(hn::Abs(v))), sum = hn::Add(small, splat(1));
    const Floats lost = hn::Sub(small, hn::Sub(sum, splat(1)));
    return hn::Add(at_least(v, 0), hn::Add(logarithm(sum), hn::Div(lost, sum)));
  });
}

void hard_sigmoid(const float* x, float* y, int64_t count, float alpha, float beta) {
  map_vectors(x, y, count, [=](Floats v) HWY_ATTR { return ramp(v, alpha, beta); });
}

void hard_swish(const float* x, float* y, int64_t count) {
  map_vectors(x, y, count, [](Floats v) HWY_ATTR { return hn::Mul(v, ramp(v, 1.0F / 6, 0.5F)); });
}

void leaky_relu(const float* x, float* y, int64_t count, float alpha) {
  map_vectors(x, y, count, [=](Floats v) HWY_ATTR { return leak(v, splat(alpha)); });
}

void clip(const float* x, float* y, int64_t count, float low, float high) {
  map_vectors(x, y, count, [=](Floats v) HWY_ATTR { return at_most(at_least(v, low), high); });
}

void softmax(const float* x, float* y, int64_t count) {
  const Floats largest = largest_of(x, count);
  if (count < lane_count()) {
    const Partial all{0, static_cast<size_t>(count)};
    const Floats terms = all.within(decay(hn::Sub(all.load(x), largest)), 0);
    return all.store(hn::Mul(terms, hn::Div(splat(1), hn::SumOfLanes(FloatTag(), terms))), y);
  }
  map_vectors(x, y, count, [=](Floats v) HWY_ATTR { return decay(hn::Sub(v, largest)); });
  const double sum = sum_vectors(count, [&](auto place) HWY_ATTR { return place.load(y); });
  const float scale = 1 / static_cast<float>(sum);
  map_vectors(y, y, count, [=](Floats v) HWY_ATTR { return hn::Mul(v, splat(scale)); });
}

void log_softmax(const float* x, float* y, int64_t count) {
  const Floats largest = largest_of(x, count);
  // The largest terms are summed apart from the rest, whose digits they would push out.
  const auto gap = [&](auto place) HWY_ATTR { return hn::Sub(place.load(x), largest); };
  const double ones = sum_vectors(count, [&](auto place) HWY_ATTR {
    return hn::IfThenElseZero(hn::Eq(gap(place), splat(0)), splat(1));
  });
  const double rest = sum_vectors(count, [&](auto place) HWY_ATTR {
    return hn::IfThenZeroElse(hn::Eq(gap(place), splat(0)), decay(gap(place)));
  });
  const Floats log_sum = splat(static_cast<float>(std::log1p(ones - 1 + rest)));
  map_vectors(x, y, count,
              [&](Floats v) HWY_ATTR { return hn::Sub(hn::Sub(v, largest), log_sum); });
}

void arithmetic(Arithmetic op, const float* a, int64_t a_step, const float* b, int64_t b_step,
                float* y, int64_t count) {
  const auto with = [&](auto f) HWY_ATTR { combine(a, a_step, b, b_step, y, count, f); };
  switch (op) {
    case Arithmetic::Add: return with([](Floats p, Floats q) HWY_ATTR { return hn::Add(p, q); });
    case Arithmetic::Subtract:
      return with([](Floats p, Floats q) HWY_ATTR { return hn::Sub(p, q); });
    case Arithmetic::Multiply:
      return with([](Floats p, Floats q) HWY_ATTR { return hn::Mul(p, q); });
    case Arithmetic::Divide: return with([](Floats p, Floats q) HWY_ATTR { return hn::Div(p, q); });
    case Arithmetic::Leak: return with([](Floats p, Floats q) HWY_ATTR { return leak(p, q); });
  }
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(exp);
void exp_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(exp)(x, y, count); }

HWY_EXPORT(exp_of_doubles);
void exp_row(const double* x, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(exp_of_doubles)(x, y, count);
}

HWY_EXPORT(log);
void log_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(log)(x, y, count); }

HWY_EXPORT(tanh);
void tanh_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(tanh)(x, y, count); }

HWY_EXPORT(tanh_of_doubles);
void tanh_row(const double* x, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(tanh_of_doubles)(x, y, count);
}

HWY_EXPORT(sin);
void sin_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(sin)(x, y, count); }

HWY_EXPORT(cos);
void cos_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(cos)(x, y, count); }

HWY_EXPORT(sigmoid);
void sigmoid_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(sigmoid)(x, y, count);
}

HWY_EXPORT(erf);
void erf_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(erf)(x, y, count); }

HWY_EXPORT(gelu);
void gelu_row(const float* x, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(gelu)(x, y, count); }

HWY_EXPORT(gelu_tanh);
void gelu_tanh_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(gelu_tanh)(x, y, count);
}

HWY_EXPORT(swish);
void swish_row(const float* x, float* y, int64_t count, float alpha) {
  HWY_DYNAMIC_DISPATCH(swish)(x, y, count, alpha);
}

HWY_EXPORT(elu);
void elu_row(const float* x, float* y, int64_t count, float alpha, float gamma) {
  HWY_DYNAMIC_DISPATCH(elu)(x, y, count, alpha, gamma);
}

HWY_EXPORT(softplus);
void softplus_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softplus)(x, y, count);
}

HWY_EXPORT(hard_sigmoid);
void hard_sigmoid_row(const float* x, float* y, int64_t count, float alpha, float beta) {
  HWY_DYNAMIC_DISPATCH(hard_sigmoid)(x, y, count, alpha, beta);
}

HWY_EXPORT(hard_swish);
void hard_swish_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(hard_swish)(x, y, count);
}

HWY_EXPORT(leaky_relu);
void leaky_relu_row(const float* x, float* y, int64_t count, float alpha) {
  HWY_DYNAMIC_DISPATCH(leaky_relu)(x, y, count, alpha);
}

HWY_EXPORT(clip);
void clip_row(const float* x, float* y, int64_t count, float low, float high) {
  HWY_DYNAMIC_DISPATCH(clip)(x, y, count, low, high);
}

HWY_EXPORT(softmax);
void softmax_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softmax)(x, y, count);
}

HWY_EXPORT(log_softmax);
void log_softmax_row(const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(log_softmax)(x, y, count);
}

HWY_EXPORT(arithmetic);
void arithmetic_row(Arithmetic op, const float* a, int64_t a_step, const float* b, int64_t b_step,
                    float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(arithmetic)(op, a, a_step, b, b_step, y, count);
}

}  // namespace onnxrun::ops
#endif
