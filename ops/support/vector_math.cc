// The plain, float64 half of vector_math.h.
#include "ops/support/vector_math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace onnxrun::ops {
namespace {

double sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

double hard_sigmoid(double x, double alpha, double beta) {
  return std::clamp(alpha * x + beta, 0.0, 1.0);
}

}  // namespace

void log_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, [](double v) { return std::log(v); });
}

void sin_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, [](double v) { return std::sin(v); });
}

void cos_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, [](double v) { return std::cos(v); });
}

void sigmoid_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, sigmoid);
}

void erf_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, [](double v) { return std::erf(v); });
}

void gelu_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y,
                 [](double v) { return v / 2 * std::erfc(-v / std::numbers::sqrt2); });
}

void gelu_tanh_row(const double* x, double* y, int64_t count) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  std::transform(x, x + count, y,
                 [](double v) { return v * sigmoid(kScale * (v + 0.044715 * v * v * v)); });
}

void swish_row(const double* x, double* y, int64_t count, double alpha) {
  std::transform(x, x + count, y, [=](double v) { return v * sigmoid(alpha * v); });
}

void elu_row(const double* x, double* y, int64_t count, double alpha, double gamma) {
  std::transform(x, x + count, y,
                 [=](double v) { return gamma * (v < 0 ? alpha * std::expm1(v) : v); });
}

void softplus_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y,
                 [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); });
}

void hard_sigmoid_row(const double* x, double* y, int64_t count, double alpha, double beta) {
  std::transform(x, x + count, y, [=](double v) { return hard_sigmoid(v, alpha, beta); });
}

void hard_swish_row(const double* x, double* y, int64_t count) {
  std::transform(x, x + count, y, [](double v) { return v * hard_sigmoid(v, 1.0 / 6, 0.5); });
}

void leaky_relu_row(const double* x, double* y, int64_t count, double alpha) {
  std::transform(x, x + count, y, [=](double v) { return v < 0 ? alpha * v : v; });
}

void softmax_row(const double* x, double* y, int64_t count) {
  if (count == 0) return;
  const double largest = *std::max_element(x, x + count);
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    y[i] = std::exp(x[i] - largest);
    sum += y[i];
  }
  for (int64_t i = 0; i < count; ++i) y[i] /= sum;
}

void log_softmax_row(const double* x, double* y, int64_t count) {
  if (count == 0) return;
  const int64_t top = std::max_element(x, x + count) - x;
  const double largest = x[top];
  double rest = 0;
  for (int64_t i = 0; i < count; ++i)
    rest += i == top ? std::expm1(x[i] - largest) : std::exp(x[i] - largest);
  const double log_sum = std::log1p(rest);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] - largest - log_sum;
}

}  // namespace onnxrun::ops
