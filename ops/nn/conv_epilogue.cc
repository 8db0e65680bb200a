#include "ops/nn/conv_epilogue.h"

#include <algorithm>
#include <cmath>

#include "ops/support/operands.h"
#include "ops/support/vector_math.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {

Epilogue::Epilogue(const Node& node)
    : addend_(node.optional("addend")),
      fixed_{nullptr, row_function(node.find_attribute<std::string>("activation").value_or("")),
             node.attribute("alpha", 0.0F), node.attribute("beta", 0.0F)} {}

void Epilogue::declare(Schema& schema) {
  schema.inputs.push_back({.name = "addend", .arity = Slot::Arity::Optional});
  schema.attributes.push_back({"activation", Attribute::Kind::String});
  for (const char* name : {"alpha", "beta"})
    schema.attributes.push_back({name, Attribute::Kind::Float});
}

Epilogue::Steps Epilogue::steps(const Frame& frame, const Shape& shape) const {
  const Tensor* addend = frame[addend_];
  expect_shape(addend, addend_, shape, "that of the result");
  Steps steps = fixed_;
  if (addend) steps.addend = addend->data<float>();
  return steps;
}

std::optional<Bounds<float>> Epilogue::Steps::take_bounds() {
  const bool rectifies = activation == row_function("Relu");
  if (addend || (!rectifies && activation != row_function("Clip"))) return std::nullopt;
  activation = nullptr;
  return rectifies ? Bounds<float>{0, INFINITY} : Bounds<float>{alpha, beta};
}

void Epilogue::Steps::apply(float* y, int64_t channels, Interval pixels, Interval part) const {
  if (!addend && !activation) return;
  constexpr int64_t kStaysInCache = 2048;
  const bool is_dense = part.count() == channels;
  const int64_t end = pixels.end * channels, step = is_dense ? kStaysInCache : channels;
  for (int64_t first = pixels.begin * channels + part.begin; first < end; first += step) {
    const int64_t count = is_dense ? std::min(step, end - first) : part.count();
    if (addend) arithmetic_row(Arithmetic::Add, y + first, 1, addend + first, 1, y + first, count);
    if (activation) activation(y + first, y + first, count, alpha, beta);
  }
}

Tensor Epilogue::apply(const Frame& frame, Tensor y) const {
  const Steps all = steps(frame, y.shape());
  if (!all.addend && !all.activation) return y;
  parallel_for(y.size(), 2, [&](int64_t begin, int64_t end) {
    all.apply(y.data<float>(), 1, {begin, end}, {0, 1});
  });
  return y;
}

}  // namespace onnxrun::ops
