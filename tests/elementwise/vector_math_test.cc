// The vector loops against their plain float64 forms, on each instruction set of this machine.
#include "ops/support/vector_math.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "ops/support/row_statistics.h"

namespace onnxrun::ops {
namespace {

using Limits = std::numeric_limits<float>;
constexpr float kInf = Limits::infinity(), kNaN = Limits::quiet_NaN();

class VectorMath : public ::testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, VectorMath, ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

double ulps_off(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (actual == rounded || (std::isnan(actual) && std::isnan(exact))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(rounded)) return kInf;
  const int exponent = std::max(std::ilogb(rounded), Limits::min_exponent - 1);
  return std::abs(actual - exact) / std::ldexp(1.0, exponent - (Limits::digits - 1));
}

// Every binade, with the subnormals and NaNs, and densely where the functions bend.
const std::vector<float>& whole_range() {
  static const std::vector<float> values = [] {
    std::vector<float> all = {0,
                              -0.0F,
                              1,
                              -1,
                              kInf,
                              -kInf,
                              kNaN,
                              Limits::max(),
                              Limits::lowest(),
                              Limits::denorm_min(),
                              88.72283F,
                              88.72284F,
                              -103.97F};
    for (uint64_t bits = 0; bits >> 32 == 0; bits += 200'003)
      all.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    for (int i = -16'000; i < 16'000; ++i) all.push_back(static_cast<float>(i) / 999);
    return all;
  }();
  return values;
}

std::vector<float> wave(int count, float height, float level = 0) {
  std::vector<float> x(count);
  for (int i = 0; i < count; ++i) x[i] = level + height * std::sin(static_cast<float>(i + 1));
  return x;
}

// Works in place, and checks that nothing is written beyond the row.
template <class Row>
void expect_within(double ulps, const char* name, const std::vector<float>& x, Row row,
                   double slack = 0) {
  constexpr float kGuard = 12345;
  std::vector<double> exact(x.begin(), x.end());
  std::vector<float> y = x;
  y.push_back(kGuard);
  row(exact.data(), exact.data(), std::ssize(x));
  row(y.data(), y.data(), std::ssize(x));
  EXPECT_EQ(y.back(), kGuard) << name;
  double worst = 0;
  size_t at = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double off = std::abs(y[i] - exact[i]) < slack ? 0 : ulps_off(y[i], exact[i]);
    if (off > worst) std::tie(worst, at) = std::pair(off, i);
  }
  EXPECT_LE(worst, ulps) << name << " of " << x[at] << " is " << y[at] << ", not " << exact[at];
}

#define ROW(function, ...) \
  [](auto* from, auto* to, int64_t count) { function(from, to, count __VA_OPT__(, ) __VA_ARGS__); }

TEST_P(VectorMath, WavesKeepTheirDigitsNearAZero) {
  std::vector<float> x;
  for (int quarter = 1; quarter < 30'000; ++quarter)
    x.push_back(static_cast<float>(quarter * std::numbers::pi / 2));
  expect_within(4, "sin", x, ROW(sin_row));
  expect_within(4, "cos", x, ROW(cos_row));
}

TEST_P(VectorMath, AWaveDoesNotDependOnItsNeighbours) {
  std::vector<float> alone = wave(4'000, 30), among = alone;
  for (size_t i = 0; i < among.size(); i += 2) among[i] = 1e9F;
  for (std::vector<float>* x : {&alone, &among}) sin_row(x->data(), x->data(), std::ssize(*x));
  for (size_t i = 1; i < among.size(); i += 2) ASSERT_EQ(among[i], alone[i]) << i;
}

TEST_P(VectorMath, TanhOfDoublesIsTheLibrarys) {
  std::vector<double> y(whole_range().begin(), whole_range().end());
  tanh_row(y.data(), y.data(), std::ssize(y));
  for (size_t i = 0; i < y.size(); ++i) {
    const double exact = std::tanh(double{whole_range()[i]});
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(y[i])
                                  : std::abs(y[i] - exact) <= 0x1p-50 * std::abs(exact))
        << whole_range()[i];
  }
}

TEST_P(VectorMath, ExpOfDoublesIsTheLibrarys) {
  std::vector<double> x(whole_range().begin(), whole_range().end());
  for (int i = -7'500; i < 7'200; ++i) x.push_back(i / 10.01);
  std::vector<double> y = x;
  exp_row(y.data(), y.data(), std::ssize(y));
  for (size_t i = 0; i < y.size(); ++i) {
    const double exact = std::exp(x[i]);
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(y[i])
                                  : y[i] == exact || std::abs(y[i] - exact) <= 0x1p-52 * exact)
        << x[i];
  }
}

TEST_P(VectorMath, FunctionsHoldOverTheWholeRange) {
  const std::vector<float>& x = whole_range();
  expect_within(2, "exp", x, ROW(exp_row));
  expect_within(2, "log", x, ROW(log_row));
  expect_within(4, "sin", x, ROW(sin_row));
  expect_within(4, "cos", x, ROW(cos_row));
  expect_within(4, "tanh", x, ROW(tanh_row));
  expect_within(4, "sigmoid", x, ROW(sigmoid_row));
  expect_within(2, "erf", x, ROW(erf_row));
  expect_within(8, "gelu", x, ROW(gelu_row));
  expect_within(4, "elu", x, ROW(elu_row, 1.67F, 1.05F));
  expect_within(4, "softplus", x, ROW(softplus_row));
  expect_within(0, "leaky_relu", x, ROW(leaky_relu_row, 0.3F));
  // Near 0 these magnify the rounding of an inner value, so there the bound is absolute.
  expect_within(4, "gelu_tanh", x, ROW(gelu_tanh_row), 1e-7);
  expect_within(4, "swish", x, ROW(swish_row, 1.702F), 1e-7);
  expect_within(2, "hard_sigmoid", x, ROW(hard_sigmoid_row, 0.2F, 0.5F), 1e-7);
  expect_within(2, "hard_swish", x, ROW(hard_swish_row), 2e-7);
  expect_within(0, "clip", x, []<class T>(T* from, T* to, int64_t count) {
    clip_row(from, to, count, T{-1}, T{6});
  });
}

TEST_P(VectorMath, SoftmaxHoldsAtEveryLength) {
  for (const int length : {1, 2, 3, 7, 8, 15, 16, 17, 33, 515, 20'000}) {
    std::vector<float> x = wave(length, 3, -500);
    for (const float last : {-500.0F, -1e30F, -kInf, kInf, kNaN}) {
      x.back() = last;
      expect_within(8, "softmax", x, ROW(softmax_row));
      expect_within(4, "log_softmax", x, ROW(log_softmax_row), 2e-7);
    }
  }
}

TEST_P(VectorMath, LogSoftmaxKeepsTheDigitsOfANearCertainty) {
  const auto check = []<class T>(std::vector<T> x) {
    const double exact = -std::log1p(2 * std::exp(double{x.back()}));
    log_softmax_row(x.data(), x.data(), std::ssize(x));
    EXPECT_NEAR(x[1], exact, -exact * 4 * std::numeric_limits<T>::epsilon());
  };
  check(std::vector<float>{-18, 0, -18});
  check(std::vector<double>{-50, 0, -50});
}

TEST_P(VectorMath, ArithmeticIsExactForEveryStep) {
  const std::vector<float> a = wave(37, 5), b = wave(37, 2, 3);
  std::vector<float> y(a.size());
  for (const int steps : {0, 1, 2, 3}) {
    const int a_step = steps / 2, b_step = steps % 2;
    const auto expect = [&](Arithmetic op, auto plain) {
      arithmetic_row(op, a.data(), a_step, b.data(), b_step, y.data(), std::ssize(y));
      for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(y[i], plain(a[i * a_step], b[i * b_step]));
    };
    expect(Arithmetic::Add, std::plus());
    expect(Arithmetic::Subtract, std::minus());
    expect(Arithmetic::Multiply, std::multiplies());
    expect(Arithmetic::Divide, std::divides());
    expect(Arithmetic::Leak, [](float p, float q) { return p < 0 ? p * q : p; });
  }
}

TEST_P(VectorMath, StatisticsHoldAtEveryLength) {
  for (int length = 1; length < 70; ++length) {
    std::vector<float> x = wave(length, 2, -10'000);
    const std::vector<double> wide(x.begin(), x.end());
    const Moments actual = moments_of(x.data(), length), exact = moments_of(wide.data(), length);
    EXPECT_DOUBLE_EQ(actual.mean, exact.mean);
    EXPECT_NEAR(actual.variance, exact.variance, 1e-12);
    const auto normalize = [&](auto* from, auto* to, int64_t count) {
      normalize_row(from, to, count, {exact.mean, 0.7});
    };
    expect_within(2, "normalize", x, normalize, 1e-9);

    std::vector<double> totals = wide;
    accumulate_row(x.data(), totals.data(), length);
    for (int i = 0; i < length; ++i) EXPECT_EQ(totals[i], 2 * wide[i]);

    EXPECT_EQ(largest_of(x.data(), length), std::ranges::max(x));
    EXPECT_EQ(smallest_of(x.data(), length), std::ranges::min(x));
    x[length / 2] = kNaN;
    EXPECT_TRUE(std::isnan(largest_of(x.data(), length)));
    EXPECT_TRUE(std::isnan(smallest_of(x.data(), length)));
  }
}

}  // namespace
}  // namespace onnxrun::ops
