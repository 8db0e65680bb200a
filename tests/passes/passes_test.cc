#include <functional>
#include <numbers>

#include "onnxrun/kernel.h"
#include "onnxrun/testing.h"

namespace onnxrun {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

using Formula = std::function<Var(GraphBuilder&, const Var&)>;

// The operators that an optimised run executes, once its results have matched the plain run's.
std::vector<std::string> steps_of(const Formula& formula, int opset = 14,
                                  SessionOptions options = {}) {
  GraphBuilder g({.opset = opset});
  g.output("y", formula(g, g.input<float>("x", {2, 3})));
  const NamedValues inputs{{"x", Tensor::of<float>({2, 3}, {-3, -0.5, 0, 0.25, 1, 4})}};
  std::vector<std::string> steps;
  const auto observer = [&](const NodeEvent& event) { steps.emplace_back(event.op_type); };
  const NamedValues fused =
      Session(g.build(), options).run(inputs, {.observer = observer, .observe_optimized = true});
  options.optimize = false;
  for (const auto& [name, value] : Session(g.build(), options).run(inputs)) {
    EXPECT_THAT(fused.at(name), IsClose(value, {.rtol = 1e-5, .atol = 1e-6})) << name;
  }
  return steps;
}

Var erf_gate(GraphBuilder& g, const Var& x) {
  return g.Erf({.input = x / std::numbers::sqrt2}) + 1;
}

TEST(GeluPattern, IsFusedHoweverItIsAssociated) {
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * erf_gate(g, x) * 0.5; }),
              ElementsAre("Gelu"));
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * 0.5 * erf_gate(g, x); }),
              ElementsAre("Gelu"));
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return 0.5 * erf_gate(g, x) * x; }),
              ElementsAre("Gelu"));
  const auto with_tanh = [](GraphBuilder& g, const Var& x) {
    return 0.5 * x *
           (1 + g.Tanh({.input = 0.7978845608 * (x + 0.044715 * g.Pow({.X = x, .Y = 3.0F}))}));
  };
  EXPECT_THAT(steps_of(with_tanh), ElementsAre("Gelu"));
}

TEST(GeluPattern, LookalikesAreLeftAlone) {
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * erf_gate(g, x) * 0.4; }),
              Not(Contains("Gelu")));
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * erf_gate(g, -x) * 0.5; }),
              Not(Contains("Gelu")));
  const auto raises_the_rank = [](GraphBuilder& g, const Var& x) {
    return x * erf_gate(g, x) * Tensor::of<float>({1, 1, 1}, {0.5});
  };
  EXPECT_THAT(steps_of(raises_the_rank), Not(Contains("Gelu")));
}

TEST(GeluPattern, KeepsAKernelThatTheUserPutIn) {
  SessionOptions options;
  options.registry.add("Erf", [](const Node& node) -> Kernel {
    return [x = node.subject(), y = node.output()](Frame& frame) { frame.set(y, frame[x]); };
  });
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * erf_gate(g, x) * 0.5; }, 14, options),
              Contains("Erf"));
}

Formula layer_norm(int64_t axis, bool also_outputs_centred = false) {
  return [=](GraphBuilder& g, const Var& x) {
    const Var centred = x - g.ReduceMean({.data = x, .axes = {axis}});
    if (also_outputs_centred) g.output("centred", centred);
    const Var variance = g.ReduceMean({.data = g.Pow({.X = centred, .Y = 2.0F}), .axes = {axis}});
    return centred / g.Sqrt({.X = variance + 0.01}) * Tensor::of<float>({1, 2, 3}) +
           Tensor::of<float>({4, 5, 6});
  };
}

TEST(LayerNormPattern, IsFusedOverTheLastAxisOnly) {
  for (const int opset : {11, 18}) {
    EXPECT_THAT(steps_of(layer_norm(-1), opset), ElementsAre("LayerNormalization"));
    EXPECT_THAT(steps_of(layer_norm(-1, true), opset), Not(Contains("LayerNormalization")));
    EXPECT_THAT(steps_of(layer_norm(0), opset), Not(Contains("LayerNormalization")));
  }
}

TEST(Passes, BringInNoOperatorWhoseKernelTheUserPutIn) {
  SessionOptions options;
  for (const char* op_type : {"Gelu", "LayerNormalization", "Swish"})
    options.registry.add(op_type, [](const Node&) -> Kernel { throw Error("the user's kernel"); });
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * erf_gate(g, x) * 0.5; }, 14, options),
              ElementsAre("Chain"));
  EXPECT_THAT(steps_of(layer_norm(-1), 14, options), Contains("Sqrt"));
  EXPECT_THAT(steps_of([](auto& g, const Var& x) { return x * g.Sigmoid({.X = x}); }, 14, options),
              ElementsAre("Chain"));
}

// The branches differ in type, so `w` has none until it is computed.
TEST(Passes, AnOperandOfUnknownTypeIsStillChecked) {
  for (const std::string node : {"Conv(x, k, w)", "MatMul(x, w)"}) {
    const Model model = Model::from_text(R"(<ir_version: 10, opset_import: ["": 18]>
      g (bool c, float[1, 1, 1] x) => (y) <float[1, 1, 1] k = {1}, float[1] f = {1}, int8[1] i = {1}> {
        w = If<then_branch = t () => (a) { a = Neg(i) }, else_branch = e () => (b) { b = Neg(f) }>(c)
        y = )" + node + "}");
    const NamedValues inputs{{"c", Tensor::scalar(true)}, {"x", Tensor::of<float>({1, 1, 1}, {1})}};
    for (const Precision precision : {Precision::Declared, Precision::Float64})
      EXPECT_THAT([&] { Session(model, {.precision = precision}).run(inputs); },
                  ThrowsError("int8"))
          << node;
  }
}

TEST(Passes, AnErrorIsToldInTheModelsOwnTerms) {
  GraphBuilder g;
  const Tensor w = Tensor::zeros(DType::Float32, {4, 4, 1, 1});
  const Var x = g.input<float>("x", {1, 4, "H", "W"});
  const Var joined =
      g.Concat({.inputs = {g.Conv({.X = x, .W = w, .strides = {2, 1}}), x}, .axis = 1});
  g.output("y", g.Conv({.X = joined, .W = Tensor::zeros(DType::Float32, {4, 8, 1, 1})}));
  EXPECT_THAT([&] { Session(g.build()).run({{"x", Tensor::zeros(DType::Float32, {1, 4, 6, 7})}}); },
              ThrowsError("Concat", "[1,4,3,7]", "[1,4,6,7]"));
}

TEST(ConstantFolding, RemovesConstantAndUnreadNodes) {
  const auto formula = [](GraphBuilder& g, const Var& x) {
    g.Exp({.input = x});
    return x + g.Sqrt({.X = g.constant<float>({1, 4, 9})});
  };
  EXPECT_THAT(steps_of(formula), ElementsAre("Add"));
}

TEST(ConstantFolding, TakesLengthsThatAreFixed) {
  const auto flattened = [](GraphBuilder& g, const Var& x) {
    const Var lengths = g.Shape({.data = g.Relu({.X = x})});
    return g.Reshape({.data = x, .shape = g.ReduceProd({.data = lengths})});
  };
  EXPECT_THAT(steps_of(flattened), ElementsAre("Reshape"));
}

TEST(ConstantFolding, GrowsNothingInABranchThatMayNeverRun) {
  const Session session(Model::from_text(R"(<ir_version: 10, opset_import: ["": 18]>
    g (bool c) => (y) <int64[1] count = {100000}> {
      y = If<then_branch = t () => (r) { r = ConstantOfShape(count) },
             else_branch = e () => (r) { r = Cast<to = 1>(count) }>(c) })"));
  std::vector<std::string> steps;
  session.run({{"c", Tensor::scalar(true)}},
              {.observer = [&](const NodeEvent& event) { steps.emplace_back(event.op_type); },
               .observe_optimized = true});
  EXPECT_THAT(steps, ElementsAre("ConstantOfShape", "If"));
}

TEST(ConstantFolding, LeavesAnErrorToTheBranchThatHasIt) {
  const Session session(Model::from_text(R"(<ir_version: 10, opset_import: ["": 18]>
    g (bool c) => (int64 y) <int64 zero = {0}> {
      y = If<then_branch = t () => (int64 r) { r = Div(zero, zero) }, else_branch = e () => (int64 r) { r = Neg(zero) }>(c) })"));
  EXPECT_THAT(session.run({{"c", Tensor::scalar(false)}}).at("y"),
              IsExactly(Tensor::scalar<int64_t>(0)));
  EXPECT_THAT([&] { session.run({{"c", Tensor::scalar(true)}}); },
              ThrowsError("Div", "zero", "inside", "If"));
}

}  // namespace
}  // namespace onnxrun
