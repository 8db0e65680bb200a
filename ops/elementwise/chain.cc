#include "ops/elementwise/chain.h"

#include <algorithm>
#include <array>

#include "onnxrun/kernel.h"
#include "ops/elementwise/map.h"
#include "ops/elementwise/row_functions.h"
#include "runtime/bind/registry_table.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// Element i of X meets element i / repeats % size of this.
struct ChainOperand {
  ChainOperand(const Tensor& operand, const Tensor& x)
      : data(operand.data<float>()), size(operand.size()) {
    int64_t axis = -1;
    for (; size > 1 && axis >= -x.rank() && operand.dim(axis) == 1; --axis) repeats *= x.dim(axis);
    if (size == 1) repeats = x.size();
  }

  void apply(Arithmetic op, bool is_left, int64_t first, const float* x, float* y,
             int64_t count) const {
    const int64_t step = repeats == 1 ? 1 : 0;
    int64_t place = first / repeats % size,
            run = step == 1 ? size - place : repeats - first % repeats;
    for (int64_t done = 0; done < count; done += run, run = step == 1 ? size : repeats) {
      run = std::min(run, count - done);
      is_left ? arithmetic_row(op, data + place, step, x + done, 1, y + done, run)
              : arithmetic_row(op, x + done, 1, data + place, step, y + done, run);
      place = step == 1 || place + 1 == size ? 0 : place + 1;
    }
  }

  const float* data;
  int64_t size, repeats = 1;
};

struct ChainLink {
  RowFunction function;
  std::optional<Arithmetic> arithmetic;
  float alpha, beta;
};

Kernel chain(const Node& node) {
  const auto input = node.required("X");
  const auto others = node.variadic("operands");
  const auto output = node.output();
  const auto alphas = node.attribute<std::vector<float>>("alphas"),
             betas = node.attribute<std::vector<float>>("betas");
  std::vector<ChainLink> links;
  int64_t cost = 0;
  for (const std::string& name : node.attribute<std::vector<std::string>>("operators")) {
    links.push_back(
        {row_function(name), arithmetic_named(name), alphas[links.size()], betas[links.size()]});
    cost += links.back().function ? kVectorMath : kCheap;
  }
  return [=](Frame& frame) {
    const Tensor& x = frame[input];
    if (x.size() == 0) return frame.set(output, x);
    const std::vector<Tensor> tensors = frame[others];
    std::vector<ChainOperand> operands;
    operands.reserve(tensors.size());
    for (const Tensor& operand : tensors) operands.emplace_back(operand, x);
    Tensor y = frame.recycle(input, DType::Float32, x.shape());
    parallel_for(x.size(), cost, [&](int64_t begin, int64_t end) {
      alignas(64) std::array<float, 1024> piece;
      for (int64_t first = begin; first < end; first += std::ssize(piece)) {
        const int64_t count = std::min(std::ssize(piece), end - first);
        const float* from = x.data<float>() + first;
        auto operand = operands.begin();
        for (const ChainLink& link : links) {
          float* to = &link == &links.back() ? y.data<float>() + first : piece.data();
          if (link.arithmetic) {
            operand++->apply(*link.arithmetic, link.alpha != 0, first, from, to, count);
          } else {
            link.function(from, to, count, link.alpha, link.beta);
          }
          from = to;
        }
      }
    });
    frame.set(output, std::move(y));
  };
}

}  // namespace

std::optional<Arithmetic> arithmetic_named(std::string_view op_type) {
  if (op_type == "Add") return Arithmetic::Add;
  if (op_type == "Sub") return Arithmetic::Subtract;
  if (op_type == "Mul") return Arithmetic::Multiply;
  return op_type == "Div" ? std::optional(Arithmetic::Divide) : std::nullopt;
}

void register_chain(Registry& registry) {
  using enum Attribute::Kind;
  registry.add({.domain = std::string(kInternalDomain),
                .name = "Chain",
                .inputs = {{"X"}, {"operands", Slot::Arity::Variadic}},
                .outputs = {{"Y"}},
                .attributes = {{"operators", Strings}, {"alphas", Floats}, {"betas", Floats}},
                .pure = true},
               chain);
}

}  // namespace onnxrun::ops
