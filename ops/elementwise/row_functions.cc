#include "ops/elementwise/row_functions.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/support/vector_math.h"
#include "runtime/core/wide_loop.h"

namespace onnxrun::ops {
namespace {

template <void (*kRow)(const float*, float*, int64_t)>
void without_parameters(const float* x, float* y, int64_t count, float /*alpha*/, float /*beta*/) {
  kRow(x, y, count);
}

template <void (*kRow)(const float*, float*, int64_t, float)>
void with_alpha(const float* x, float* y, int64_t count, float alpha, float /*beta*/) {
  kRow(x, y, count, alpha);
}

template <auto kFunction>
void by_elements(const float* x, float* y, int64_t count, float alpha, float /*beta*/) {
  run_vectorized(
      [=] { std::transform(x, x + count, y, [=](float v) { return kFunction(v, alpha); }); });
}

void rectify(const float* x, float* y, int64_t count) { clip_row(x, y, count, 0.0F, INFINITY); }
void either_gelu(const float* x, float* y, int64_t count, float by_tanh) {
  by_tanh != 0 ? gelu_tanh_row(x, y, count) : gelu_row(x, y, count);
}
float negated(float x, float /*alpha*/) { return -x; }
float absolute(float x, float /*alpha*/) { return std::abs(x); }
float small_power(float x, float exponent) { return exponent == 2 ? x * x : x * x * x; }

}  // namespace

RowFunction row_function(std::string_view op_type) {
  static constexpr std::pair<std::string_view, RowFunction> kFunctions[] = {
      {"Abs", by_elements<absolute>},
      {"Clip", clip_row},
      {"Cos", without_parameters<cos_row>},
      {"Erf", without_parameters<erf_row>},
      {"Exp", without_parameters<exp_row>},
      {"Gelu", with_alpha<either_gelu>},
      {"HardSigmoid", hard_sigmoid_row},
      {"HardSwish", without_parameters<hard_swish_row>},
      {"LeakyRelu", with_alpha<leaky_relu_row>},
      {"Log", without_parameters<log_row>},
      {"Neg", by_elements<negated>},
      {"Pow", by_elements<small_power>},
      {"Relu", without_parameters<rectify>},
      {"Sigmoid", without_parameters<sigmoid_row>},
      {"Sin", without_parameters<sin_row>},
      {"Softplus", without_parameters<softplus_row>},
      {"Swish", with_alpha<swish_row>},
      {"Tanh", without_parameters<tanh_row>},
  };
  for (const auto& [name, function] : kFunctions) {
    if (name == op_type) return function;
  }
  return nullptr;
}

}  // namespace onnxrun::ops
