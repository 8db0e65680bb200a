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

// Highway's are for a range of angles, and without FMA they lose digits near a zero.
template <bool kIsSine>
void wave(const float* x, float* y, int64_t count) {
  for_each_vector(0, count, [=](auto place) HWY_ATTR {
    const Floats angle = place.load(x);
    if (HWY_NATIVE_FMA && hn::AllTrue(FloatTag(), hn::Le(hn::Abs(angle), splat(39000))))
      return place.store(kIsSine ? hn::Sin(FloatTag(), angle) : hn::Cos(FloatTag(), angle), y);
    for (int64_t i = place.at; i < HWY_MIN(place.at + lane_count(), count); ++i)
      y[i] = kIsSine ? std::sin(x[i]) : std::cos(x[i]);
  });
}
void sin(const float* x, float* y, int64_t count) { wave<true>(x, y, count); }
void cos(const float* x, float* y, int64_t count) { wave<false>(x, y, count); }

// Highway's is for results that are normal numbers.
void exp_of_doubles(const double* x, double* y, int64_t count) {
  const hn::ScalableTag<double> d;
  for (int64_t i = 0; i < count; i += lane_count() / 2) {
    const auto v = hn::LoadN(d, x + i, count - i);
    const auto is_usual = hn::Lt(hn::Abs(v), hn::Set(d, 700));
    hn::StoreN(hn::IfThenElse(is_usual, hn::Exp(d, hn::IfThenElseZero(is_usual, v)), v), d, y + i,
               count - i);
    for (auto rest = hn::Not(is_usual); !hn::AllFalse(d, rest);
         rest = hn::AndNot(hn::SetOnlyFirst(rest), rest)) {
      double& unusual = y[i + hn::FindKnownFirstTrue(d, rest)];
      unusual = std::exp(unusual);
    }
  }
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
