// Each pass over convolutions must fire, and must leave the results of the unoptimised run.
#include <algorithm>
#include <cmath>

#include "onnxrun/testing.h"

namespace onnxrun {
namespace {

// A graph of the image `x`, in which conv(x) keeps the shape, and `c` has a value for each channel.
Model network(const std::string& body, const std::string& outputs = "y") {
  return Model::from_text(R"(<ir_version: 10, opset_import: ["" : 20]>
      network (float[N, 2, H, W] x) => ()" +
                          outputs + R"()
      <float[2, 2, 1, 3] w = {1, -2, 3, 0.5, 1, -1, -1, 2, 0.25, 2, -3, 1}, float[2] b = {0.5, -1},
       float[2, 1, 1] c = {-2, 3}, float[2] v = {0.25, 4}, float low = {-1}, float high = {2}> {)" +
                          body + "}");
}

std::string conv(const std::string& output, const std::string& input = "x") {
  return output + " = Conv<pads = [0, 1, 0, 1]>(" + input + ", w, b)\n";
}

// With a NaN and both infinities, far enough apart that each meets only finite neighbours.
Tensor image(bool is_finite) {
  Tensor x = Tensor::uninitialized(DType::Float32, {2, 2, 5, 7});
  for (int i = 0; i < x.size(); ++i) x.data<float>()[i] = static_cast<float>(i * i % 61) / 16 - 2;
  if (is_finite) return x;
  x.data<float>()[3] = NAN;
  x.data<float>()[17] = INFINITY;
  x.data<float>()[31] = -INFINITY;
  return x;
}

// Holds the optimised run to the plain one, and returns its steps without their common prefix.
std::string steps_of(const Model& model) {
  const Session optimized(model), plain(model, {.optimize = false});
  std::string steps;
  for (const bool is_finite : {true, false}) {
    const NamedValues inputs{{"x", image(is_finite)}};
    const NamedValues results = optimized.run(inputs);
    for (const auto& [name, value] : plain.run(inputs))
      EXPECT_THAT(results.at(name), IsClose(value, {.rtol = 1e-5, .atol = 1e-5})) << name;
  }
  const auto record = [&](const NodeEvent& event) {
    const std::string_view prefix = "ChannelsLast";
    steps += steps.empty() ? "" : " ";
    steps += event.op_type.substr(event.op_type.starts_with(prefix) ? prefix.size() : 0);
  };
  optimized.run({{"x", image(true)}}, {.observer = record, .observe_optimized = true});
  return steps;
}

void expect_steps(const std::string& body, const std::string& inner,
                  const std::string& outputs = "y", const std::string& last = " ToChannelsFirst") {
  SCOPED_TRACE(body);
  EXPECT_EQ(steps_of(network(body, outputs)), "ToChannelsLast " + inner + last);
}

// With nothing fused into it, a lone convolution chooses its own layout.
void expect_lone(const std::string& body, const std::string& steps = "Conv") {
  EXPECT_EQ(steps_of(network(body)), steps) << body;
}

TEST(ConvPasses, FoldScalesAndShiftsIntoTheWeights) {
  expect_lone(conv("t") + "y = BatchNormalization(t, b, v, b, v)");
  expect_lone(conv("t") + "u = Mul(c, t) s = Add(u, c) y = Mul(s, low)");
  expect_lone(
      "t = ConvTranspose<group = 2, strides = [1, 2]>(x, w)"
      "s = Constant<value = float[4, 1, 1] {1, -2, 3, 4}>() y = Mul(t, s)",
      "ConvTranspose");
}

TEST(ConvPasses, FoldNothingThatIsNotAFiniteConstantForEachChannel) {
  expect_steps(conv("t") + "s = Constant<value = float[7] {1, 2, 3, 4, 5, 6, 7}>() y = Mul(t, s)",
               "Conv Mul");
  expect_steps(conv("t") + "z = Sub(low, low) s = Div(low, z) y = Mul(t, s)", "Conv Mul");
  expect_lone(conv("t") + "y, m, s = BatchNormalization<training_mode = 1>(t, b, v, b, v)",
              "Conv BatchNormalization");
}

TEST(ConvPasses, FoldNothingThatWouldLoseDigits) {
  // Adding and taking away this number rounds to a whole one.
  expect_steps(conv("t") + "k = Constant<value_float = 12582912.0>() u = Add(t, k) y = Sub(u, k)",
               "Conv Chain");
  expect_lone(
      "m = Constant<value_floats = [1e6, -1e6]>() t = Conv<pads = [0, 1, 0, 1]>(x, w, m)"
      "y = BatchNormalization(t, v, b, m, v)",
      "Conv BatchNormalization");
}

TEST(ConvPasses, TakeEmptySlotsPastTheLast) { expect_lone(R"(y = Conv(x, w, b, ""))"); }

TEST(ConvPasses, FoldAWholeChain) {
  std::string chain = conv("t0");
  for (int i = 0; i < 9; ++i) {
    const std::string from = "t" + std::to_string(i),
                      to = i < 8 ? "t" + std::to_string(i + 1) : "y";
    chain.append(to).append(" = Mul(").append(from).append(", low) ");
  }
  expect_lone(chain);
}

TEST(ConvPasses, FuseActivationsWithoutLosingNanOrInfinity) {
  for (const char* activation :
       {"y = Relu(t)", "y = Clip(t, low, high)", "y = Clip(t, , high)", "y = Clip(t, high, low)",
        "y = LeakyRelu<alpha = 0.3>(t)", "y = HardSigmoid<beta = 0.1>(t)", "y = HardSwish(t)",
        "y = Sigmoid(t)", "y = Tanh(t)", "g = Sigmoid(t) y = Mul(g, t)",
        "g = HardSigmoid<alpha = 0.16666667>(t) y = Mul(t, g)"}) {
    expect_steps(conv("t") + activation, "Conv");
  }
}

TEST(ConvPasses, KeepANanThatAnyThreadMeets) {
  const Session session(network(conv("t") + "y = Relu(t)"), {.threads = 4});
  for (int64_t row = 0; row < 512; row += 73) {
    Tensor x = Tensor::zeros(DType::Float32, {1, 2, 512, 512});
    x.data<float>()[row * 512 + 9] = NAN;
    const Tensor y = session.run({{"x", x}}).at("y");
    EXPECT_EQ(std::ranges::count_if(y.values<float>(), [](float v) { return std::isnan(v); }), 6);
  }
}

TEST(ConvPasses, FuseResidualAdditionsWhoseShapesAreProvedEqual) {
  expect_steps(conv("t") + "s = Add(x, t) y = Relu(s)", "Conv");
  expect_steps(conv("t") + "g = GlobalMaxPool(x) s = Add(t, g) y = Relu(s)",
               "Conv GlobalMaxPool Add Relu");
  expect_steps(conv("t") + "g = GlobalAveragePool(t)" + conv("u", "g") + "y = Add(u, t)",
               "Conv GlobalAveragePool Conv Add");
  expect_steps(conv("t") + "r = Relu(t) y = Add(r, x)", "Conv Add");
}

TEST(ConvPasses, KeepChannelsLastFromOneConvolutionToTheNext) {
  const std::pair<std::string, std::string> between[] = {
      {"u = MaxPool<kernel_shape = [2, 2], ceil_mode = 1, strides = [2, 2]>(t)", "MaxPool"},
      {"u = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1]>(t)", "AveragePool"},
      {"u = Concat<axis = -2>(t, x)", "Concat"},
      {"u, rest = Split<axis = 3, num_outputs = 2>(t)", "Split"},
      {"p = Constant<value_ints = [0, 0, 1, 0, 1, 0, 0, 2]>() u = Pad<mode = \"edge\">(t, p)",
       "Pad"},
      {"s = Constant<value_floats = [1.0, 1.0, 2.0, 3.0]>() u = Resize(t, , s)", "Resize"},
      {"s = Shape(x) u = Resize(t, , , s)", "Shape Gather Resize"},
      {"a = Constant<value_ints = [-1]>() u = ReduceMean(t, a)", "ReduceMean"},
      {"u = Sub(c, t)", "Sub"},
      {"r = Relu(t) u = BatchNormalization(r, b, v, b, v)", "Conv"},
  };
  for (const auto& [nodes, steps] : between)
    expect_steps(conv("t") + nodes + conv("y", "u"), "Conv " + steps + " Conv");
}

TEST(ConvPasses, PassBetweenImagesAndTokensWithoutMovingThem) {
  expect_steps(conv("t") + R"(f = Constant<value_ints = [0, 2, -1]>() flat = Reshape(t, f)
      tokens = Transpose<perm = [0, 2, 1]>(flat) e = Softmax(tokens) back = Transpose<perm = [0, 2, 1]>(e)
      s = Shape(x) u = Reshape(back, s))" +
                   conv("y", "u"),
               "Conv Reshape Transpose Softmax Shape Gather Reshape Conv");
}

TEST(ConvPasses, ShuffleChannelsWhereTheyLie) {
  const Model model = Model::from_text(R"(<ir_version: 10, opset_import: ["" : 20]>
      shuffle (float[2, 2, 5, 7] x) => (y)
      <float[6, 2, 1, 1] w = {1, -2, 3, 0.5, 1, -1, -1, 2, 0.25, 2, -3, 1},
       float[1, 6, 1, 1] v = {1, 2, 4, 8, 16, 32}, int64[5] parts = {2, 2, 3, 5, 7}> {
        t = Conv(x, w) p = Reshape(t, parts) q = Transpose<perm = [0, 2, 1, 3, 4]>(p)
        s = Shape(t) u = Reshape(q, s) y = Conv(u, v) })");
  EXPECT_EQ(steps_of(model),
            "ToChannelsLast Conv Shape Reshape Transpose Reshape Conv ToChannelsFirst");
}

TEST(ConvPasses, LeaveAValueThatIsAlsoAnOutputOrCapturedAsItWas) {
  expect_steps(conv("t") + "u = Mul(t, c)" + conv("y", "u"), "Conv ToChannelsFirst Mul Conv",
               "y, t");
  expect_steps(conv("t") + "u = Relu(t)" + conv("s", "u") + R"(go = Greater(high, low)
      y = If<then_branch = a () => (r) { r = Sub(s, t) }, else_branch = e () => (q) { q = Neg(t) }>(go))",
               "Conv ToChannelsFirst Relu Conv ToChannelsFirst Sub If", "y", "");
}

TEST(ConvPasses, ErrorsNameTheModelsNodeAndShapes) {
  const auto run = [](const std::string& body) {
    Session(network(body)).run({{"x", image(true)}});
  };
  EXPECT_THAT([&] { run(conv("t") + "[shrink] u = Conv(x, w) [join] y = Add(t, u)"); },
              ThrowsError("node \"join\"", "[2,2,5,7]"));
  EXPECT_THAT([&] { run("t = Concat<axis = 1>(x, x) [head] u = Conv(t, w) y = Relu(u)"); },
              ThrowsError("node \"head\"", "[2,4,5,7]"));
  EXPECT_THAT(
      [&] { run(conv("t") + "u = Conv(x, w) [skip] c2 = Concat<axis = 1>(t, u) y = Conv(c2, w)"); },
      ThrowsError("node \"skip\"", "Concat"));
}

}  // namespace
}  // namespace onnxrun
