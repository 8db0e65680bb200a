// Mathematical functions of one vector. Include it as you would simd_inl.h.
#if defined(ONNXRUN_SIMD_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_SIMD_FUNCTIONS_INL_H
#undef ONNXRUN_SIMD_FUNCTIONS_INL_H
#else
#define ONNXRUN_SIMD_FUNCTIONS_INL_H
#endif

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {

// ln(2) in two parts. The first is short, so its product with an exponent is exact.
inline constexpr float kLn2High = 355.0F / 512;
inline constexpr float kLn2Low = static_cast<float>(0.693147180559945309 - kLn2High);

// Whether one instruction multiplies by any power of two.
inline constexpr bool kScalesAtOnce = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

// Splits e^x into 2^n * e^r, with r small, for x under 200 in size. Returns r. `n` is
// chosen to suit `estimate`, which is x unless the caller has a remainder to add to r.
HWY_INLINE Floats reduce_exponent(Floats x, Floats estimate, Ints& n) {
  const Floats rounder = splat(kRounder);
  const Floats rounded = hn::MulAdd(estimate, splat(1.44269504F), rounder);
  n = hn::BitCast(IntTag(), rounded);
  const Floats whole = hn::Sub(rounded, rounder);
  return hn::NegMulAdd(whole, splat(kLn2Low), hn::NegMulAdd(whole, splat(kLn2High), x));
}

// e^r - 1 for |r| <= ln(2) / 2, by a minimax fit.
HWY_INLINE Floats small_expm1(Floats r) {
  return hn::MulAdd(
      hn::Mul(r, r),
      polynomial(r, 0.49999997F, 0.16666546F, 0.04166744F, 0.008366259F, 0.0013870304F), r);
}

// 2^(n + extra), which must be a normal float.
HWY_INLINE Floats power_of_two(Ints n, int extra) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::Add(n, hn::Set(IntTag(), 127 + extra))));
}

// 2^n * e^r, for n up to 63. Scaling in two steps reaches the subnormals.
HWY_INLINE Floats scale_down(Floats r, Ints n) {
  if (kScalesAtOnce) {
    const Floats whole = hn::Sub(hn::BitCast(FloatTag(), n), splat(kRounder));
    return hn::MulByFloorPow2(hn::Add(small_expm1(r), splat(1)), whole);
  }
  const Floats scale = power_of_two(n, 64);
  return hn::Mul(hn::MulAdd(small_expm1(r), scale, scale), splat(0x1p-64F));
}

// e^x for x <= 0, which takes less care than the whole range does.
HWY_INLINE Floats decay(Floats x) {
  // Results that round to 0 are masked out, as the processor is slow to underflow.
  const auto vanishes = hn::Lt(x, splat(-104));
  x = hn::IfThenZeroElse(vanishes, x);
  Ints n;
  const Floats r = reduce_exponent(x, x, n);
  return hn::IfThenZeroElse(vanishes, scale_down(r, n));
}

HWY_INLINE Floats exponential(Floats x) {
  const auto vanishes = hn::Lt(x, splat(-104)), grows = hn::Gt(x, splat(0));
  x = at_most(hn::IfThenZeroElse(vanishes, x), 100);
  Ints n;
  const Floats r = reduce_exponent(x, x, n);
  if (kScalesAtOnce) return hn::IfThenZeroElse(vanishes, scale_down(r, n));
  const Floats second_step = hn::IfThenElse(grows, splat(0x1p64F), splat(0x1p-64F));
  // Dividing by a power of two subtracts its exponent.
  const Floats scale = hn::BitCast(FloatTag(), hn::Sub(hn::BitCast(IntTag(), power_of_two(n, 127)),
                                                       hn::BitCast(IntTag(), second_step)));
  return hn::IfThenZeroElse(vanishes,
                            hn::Mul(hn::MulAdd(small_expm1(r), scale, scale), second_step));
}

// e^x - 1, for x under 80 in size.
HWY_INLINE Floats exponential_less_one(Floats x) {
  Ints n;
  const Floats r = reduce_exponent(x, x, n), scale = power_of_two(n, 0);
  return hn::MulAdd(small_expm1(r), scale, hn::Sub(scale, splat(1)));
}

HWY_INLINE Floats logarithm(Floats x) {
  const auto is_subnormal = hn::Lt(x, splat(0x1p-126F));
  const auto bits = hn::BitCast(IntTag(), hn::MaskedMulOr(x, is_subnormal, x, splat(0x1p23F)));
  // x is 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const auto n = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(IntTag(), splat(0.70710678F))));
  const Floats f = hn::Sub(hn::BitCast(FloatTag(), hn::Sub(bits, hn::ShiftLeft<23>(n))), splat(1));
  const Floats exponent =
      hn::Sub(hn::ConvertTo(FloatTag(), n), hn::IfThenElseZero(is_subnormal, splat(23)));
  // A minimax fit of (log(1 + f) - f) / f^2.
  const Floats curve = polynomial(f, -0.4999999F, 0.3333395F, -0.25001794F, 0.19962054F,
                                  -0.16569696F, 0.14917451F, -0.14312801F, 0.08742492F);
  const Floats small = hn::MulAdd(hn::Mul(f, f), curve, hn::Mul(exponent, splat(kLn2Low)));
  Floats y = hn::MulAdd(exponent, splat(kLn2High), hn::Add(f, small));
  y = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), y, x);
  y = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), y);
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::NaN(FloatTag()), y);
}

// tanh(x) is m / (m + 2) for m = e^2x - 1, and rounds to 1 before x is 10.
HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats size = at_most(hn::Abs(x), 10);
  const Floats m = exponential_less_one(hn::Add(size, size));
  return hn::CopySignToAbs(hn::Div(m, hn::Add(m, splat(2))), x);
}

// 1 / (1 + e^-x), with both sides of the fraction scaled down so that neither overflows.
HWY_INLINE Floats logistic(Floats x) {
  // Results that round to 0 are masked out, as the processor is slow to underflow.
  const Floats one = splat(0x1p-64F), above = hn::IfThenZeroElse(hn::Lt(x, splat(-104)), one);
  const Floats minus = hn::Neg(at_most(at_least(x, -104), 20));
  Ints n;
  const Floats r = reduce_exponent(minus, minus, n), scale = power_of_two(n, -64);
  return hn::Div(above, hn::MulAdd(small_expm1(r), scale, hn::Add(scale, one)));
}

// The normal distribution's mass beyond z, over e^(-z^2 / 2): a minimax fit for z in [0, 15].
HWY_INLINE Floats scaled_normal_tail(Floats z) {
  const Floats t = hn::Div(splat(3), hn::Add(z, splat(3)));
  return hn::Mul(t, polynomial(t, 0.13295789F, 0.13351971F, 0.11284118F, 0.11816051F, -0.049030665F,
                               0.21238124F, -0.26530233F, 0.12660252F, -0.022130026F));
}

HWY_INLINE Floats error_function(Floats x) {
  const Floats size = at_most(hn::Abs(x), 4), square = hn::Mul(size, size);
  // Minimax fits of erf(x) / x - 1 below 1, and of log(erfc(x)) from there on.
  const Floats near =
      hn::MulAdd(size,
                 polynomial(square, 0.12837917F, -0.37612626F, 0.11283579F, -0.026853347F,
                            0.0051871627F, -0.0007997865F, 7.8069745e-05F),
                 size);
  const Floats log_rest = polynomial(hn::Sub(size, splat(1)), -1.8496056F, -2.6389632F, -0.8431628F,
                                     -0.041318264F, 0.009582497F, -0.0016066132F, 0.00013205947F);
  const Floats far = hn::Sub(splat(1), decay(log_rest));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(1)), near, far), x);
}

HWY_INLINE Floats gaussian_unit(Floats x) {
  const Floats z = at_most(hn::Abs(x), 15);
  // The exponential would magnify the rounding of z^2, so square the top 12 bits, which is exact.
  const Floats top = hn::And(z, hn::BitCast(FloatTag(), hn::Set(IntTag(), -4096)));
  const Floats most = hn::Mul(hn::Mul(top, top), splat(-0.5F));
  const Floats rest = hn::Mul(hn::Mul(hn::Sub(top, z), hn::Add(top, z)), splat(0.5F));
  Ints n;
  const Floats r = hn::Add(reduce_exponent(most, hn::Add(most, rest), n), rest);
  const Floats tail = hn::Mul(hn::Mul(at_most(x, 15), scaled_normal_tail(z)), scale_down(r, n));
  return hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(x, tail));
}

HWY_INLINE Floats leak(Floats x, Floats slope) {
  return hn::MaskedMulOr(x, hn::Lt(x, splat(0)), x, slope);
}

HWY_INLINE Floats ramp(Floats x, float alpha, float beta) {
  return at_most(at_least(hn::MulAdd(x, splat(alpha), splat(beta)), 0), 1);
}

}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
