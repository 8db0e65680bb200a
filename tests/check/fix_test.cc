#include "onnxrun/fix.h"

#include "onnxrun/extract.h"
#include "onnxrun/inference.h"
#include "onnxrun/kernel.h"
#include "onnxrun/testing.h"
#include "runtime/model/definitions.h"
#include "tests/check/text_models.h"

namespace onnxrun {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const GraphDef& graph_of(const Model& model) { return model.contents().def.graph; }

std::vector<std::string> operators_of(const std::vector<NodeDef>& nodes) {
  std::vector<std::string> names;
  for (const NodeDef& node : nodes) names.push_back(node.op_type);
  return names;
}

std::vector<float> initializer(const GraphDef& graph, const std::string& name) {
  for (const Initializer& one : graph.initializers) {
    if (one.name == name) return one.weight.tensor().to_vector<float>();
  }
  return {};
}

Model fixed(const Model& model, const FixOptions& options = {}) {
  const FixResult result = fix_model(model, options);
  EXPECT_THAT(codes_of(result.remaining), IsEmpty());
  EXPECT_TRUE(result.verified) << result.verification;
  EXPECT_THAT(fix_model(result.model).changes, IsEmpty());
  return result.model;
}

std::string advice_left(const Model& model, const FixOptions& options = {}) {
  const std::vector<Finding> remaining = fix_model(model, options).remaining;
  return remaining.size() == 1 ? remaining.front().advice : "not exactly one finding";
}

// Resizes to 8 by 12 by the ratio of that to the shape of a pooled input.
Model with_computed_scales() {
  GraphBuilder g({.opset = 18});
  const Var x = g.input<float>("x", {"N", 2, "H", "W"});
  const Var pooled = g.AveragePool({.X = x, .kernel_shape = {2, 2}, .strides = {2, 2}});
  const Var shape = g.Shape({.data = pooled});
  const Var kept = g.Slice({.data = shape, .starts = {0}, .ends = {2}});
  const Var sizes = g.Concat({.inputs = {kept, g.constant<int64_t>({8, 12})}, .axis = 0});
  const Var scales = g.Div({.A = g.Cast({.input = sizes, .to = DType::Float32}),
                            .B = g.Cast({.input = shape, .to = DType::Float32})});
  g.output("y", g.Resize({.X = pooled, .scales = scales}));
  return g.build();
}

TEST(Fix, FoldsScalesOnceTheirDimensionsArePinnedAndLeavesTheBatchFree) {
  const Model model = with_computed_scales();
  EXPECT_THAT(advice_left(model), HasSubstr("on H and W;"));
  EXPECT_THAT(advice_left(model, {.dims = {{"H", 4}}}), HasSubstr("--dim W="));

  const Model result = fixed(model, {.dims = {{"H", 4}, {"W", 8}}});
  EXPECT_THAT(operators_of(graph_of(result).nodes), ElementsAre("AveragePool", "Resize"));
  EXPECT_THAT(initializer(graph_of(result), "y_scales"), ElementsAre(1, 1, 4, 3));
  EXPECT_EQ(graph_of(result).initializers.size(), 1);
  EXPECT_EQ(to_string(result.inputs().front().type), "float32[N,2,4,8]");
}

TEST(Fix, RefusesPinsThatTheModelHasNoPlaceFor) {
  const auto pinning = [](const FixOptions& options) {
    return [=] { fix_model(with_computed_scales(), options); };
  };
  EXPECT_THAT(pinning({.dims = {{"height", 4}}}), ThrowsError("height"));
  EXPECT_THAT(pinning({.shapes = {{"x", {1, 3, 4, 4}}}}), ThrowsError("float32[N,2,H,W]"));
  EXPECT_THAT(pinning({.shapes = {{"x", {1, 2, 4, 4}}}, .dims = {{"H", 6}}}), ThrowsError("both"));
}

TEST(Fix, FoldsThroughAShapeThatOnlyARunCanTell) {
  const Model result = fixed(model_of(R"(
    g (float[1,1,2,3] x) => (float[] y) <float[4] target = {1, 1, 4, 12}> {
      list = SequenceConstruct (x, x)
      tall = ConcatFromSequence <axis = 2> (list)
      shape = Shape (tall)  lengths = Cast <to = 1> (shape)  k = Div (target, lengths)
      y = Resize (tall, "", k)
    })"));
  EXPECT_THAT(initializer(graph_of(result), "y_scales"), ElementsAre(1, 1, 1, 4));
}

TEST(Fix, FoldsThroughABranchOnlyIfItsConditionIsConstant) {
  const auto branching_on = [](const std::string& condition) {
    return model_of("g (float[1,1,2,3] x, bool given) => (float[] y) <bool yes = {1}> { z = If (" +
                    condition + R"()
        <then_branch = t () => (float[] p) { p = Concat <axis = 2> (x, x) },
         else_branch = e () => (float[] q) { q = Neg (x) }>
      shape = Shape (z)  k = Cast <to = 1> (shape)  y = Resize (x, "", k) })");
  };
  EXPECT_THAT(initializer(graph_of(fixed(branching_on("yes"))), "y_scales"),
              ElementsAre(1, 1, 4, 3));
  EXPECT_THAT(advice_left(branching_on("given")), HasSubstr("values of the model's inputs"));
}

TEST(Fix, NeverFoldsWhatTheCallerCanChange) {
  const std::string body = R"({ k = Abs (given)  y = Resize (x, "", k) })";
  const std::string head = "g (float[1,1,2,2] x, float[4] given) => (float[] y) ";
  const std::string defaulted = head + "<float[4] given = {1, 1, 2, 2}> " + body;
  EXPECT_THAT(advice_left(model_of(head + body)), HasSubstr("values of the model's inputs"));
  EXPECT_THAT(advice_left(model_of(defaulted)), HasSubstr("override"));
  EXPECT_THAT(advice_left(model_of(R"(
    g (float[1,1,1,4] x) => (float[] y) {
      found = NonZero (x)  n = Size (found)  f = Cast <to = 1> (n)
      four = Constant <value_ints = [4]> ()  k = Expand (f, four)  y = Resize (x, "", k)
    })")),
              HasSubstr("values of the model's inputs"));

  // IR version 3 lists every initializer as an input, and can add none that it does not list.
  const Model old =
      fixed(model_of(head + "<float[4] given = {1, 1, 2, 2}> { k = Abs (given) y = Resize (x, k) }",
                     10, "ir_version: 3"));
  EXPECT_THAT(operators_of(graph_of(old).nodes), ElementsAre("Constant", "Resize"));
}

TEST(Fix, KeepsWhatOtherNodesAndSubgraphsStillRead) {
  const Model result = fixed(model_of(R"(
    g (float[1,1,2,2] x, bool c) => (float[] y, float[] z) <double[4] wide = {1, 1, 2, 2}, float unused = {7}> {
      k = Cast <to = 1> (wide)
      y = Resize (x, "", k)
      z = If (c) <then_branch = t () => (float[] p) { p = Neg (k) },
                  else_branch = e () => (float[] q) { twice = Mul (k, k)  q = Resize (x, "", twice) }>
    })"));
  EXPECT_THAT(operators_of(graph_of(result).nodes), ElementsAre("Cast", "Resize", "If"));
  EXPECT_THAT(initializer(graph_of(result), "unused"), ElementsAre(7));
  const auto& branch =
      find_attribute(graph_of(result).nodes.back().attributes, "else_branch")->get<GraphDef>();
  EXPECT_THAT(operators_of(branch.nodes), ElementsAre("Resize"));
  EXPECT_THAT(initializer(branch, "q_scales"), ElementsAre(1, 1, 4, 4));
}

TEST(Fix, RepairsAFunctionOnlyIfAllItsCallsAgree) {
  const auto calling_with = [](const std::string& second) {
    return model_of(
        "g (float[1,1,2,2] x) => (float[] y) <float[4] a = {1,1,2,2}, float[4] b = {1,1,3,3}> "
        "{ h = local.Grow (x, a)  y = local.Grow (h, " +
        second + ") }" +
        function_of(R"(Grow (v, by) => (w) { k = Abs (by)  w = Resize (v, "", k) })"));
  };
  const Model result = fixed(calling_with("a"));
  EXPECT_THAT(operators_of(result.contents().def.functions.front().nodes),
              ElementsAre("Constant", "Resize"));
  EXPECT_THAT(advice_left(calling_with("b")), HasSubstr("different repairs"));
}

TEST(Fix, LeavesAFunctionWhoseOtherCallIsRight) {
  // The first call has two slots wrong, which one move mends, and the second none.
  const FixResult result = fix_model(model_of(
      R"(
    g (float[5,1,3] x, float[1,8,3] w, float[1,8,2] r, int32[1] n, float[1,1,2] h, float[1,16] b)
      => (float[5,1,1,2] y, float[5,1,1,2] z) {
      y = local.F (x, w, r, n, h, h)  z = local.F (x, w, r, b, n, h) })" +
      function_of(
          "F (x, w, r, p, q, s) => (y) { y = LSTM <hidden_size = 2> (x, w, r, p, q, s) }")));
  EXPECT_THAT(result.changes, IsEmpty());
  EXPECT_THAT(codes_of(result.remaining), ElementsAre("slot-type"));
}

TEST(Fix, WrapsAFunctionsResizeWithoutFixingItsSizes) {
  const Model result =
      fixed(model_of(R"(
    g (float[2] x) => (float[] y, float[] z) <int64[1] a = {4}, int64[1] b = {6}> {
      y = local.F (x, a)  z = local.F (x, b) })" +
                     function_of(R"(F (v, s) => (w) { w = Resize (v, "", "", s) })")),
            {.resize_4d = true});
  EXPECT_EQ(Session(result).run({{"x", Tensor::of<float>({1, 2})}}).at("z").tensor().size(), 6);
}

TEST(Fix, RepairsEachOfTwoBranchesThatUseTheSameNames) {
  const std::string branch =
      "b () => (float[2] p) <float gone> { [n] p = Neg (a) [n] a = Abs (x) }";
  const Model result = fixed(
      model_of("g (float[2] x, bool c) => (float[2] y) { y = If (c) <then_branch = " + branch +
               ", else_branch = " + branch + "> }"));
  for (const auto& [name, graph] : graph_of(result).nodes.front().attributes)
    EXPECT_THAT(operators_of(graph.get<GraphDef>().nodes), ElementsAre("Abs", "Neg")) << name;
}

TEST(Fix, StopsAnEndlessRunWhenAsked) {
  const Model model = model_of(R"(
    g (float x) => (float y) <float gone, bool yes = {1}> {
      y = Loop ("", yes, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
        d = Identity (c)  w = Neg (v) }> })");
  int turns = 0;
  EXPECT_THAT([&] { fix_model(model, {.should_stop = [&] { return ++turns > 100; }}); },
              ThrowsError("stopped"));
}

TEST(Fix, MovesAShiftedInputAndFillsTheSlotsThatOpset11Requires) {
  const Model result = fixed(model_of(
      "g (float[1,1,2,2] x) => (float[] y) <int64[4] s = {1,1,4,4}> { y = Resize (x, s) }", 11));
  EXPECT_THAT(graph_of(result).nodes.back().inputs, ElementsAre("x", "y_roi", "y_scales", "s"));
}

TEST(Fix, LeavesAChoiceOfSlotsToTheUser) {
  const Model model = model_of(R"(
    g (float[1,3,4] b, float[1,1,3] s) => (int64[] y) <float[1] "cut:0" = {0.5}> {
      ["nms:a"] y = NonMaxSuppression (b, s, "cut:0") })");
  const FixResult undecided = fix_model(model);
  EXPECT_THAT(undecided.changes, IsEmpty());
  ASSERT_EQ(undecided.remaining.size(), 1);
  EXPECT_THAT(undecided.remaining[0].fits, ElementsAre("iou_threshold", "score_threshold"));

  // No box is selected without a count, so there is no element to compare.
  const FixResult bound = fix_model(model, {.bindings = {"nms:a:cut:0=score_threshold"}});
  EXPECT_THAT(codes_of(bound.remaining), IsEmpty());
  EXPECT_FALSE(bound.verified);
  EXPECT_THAT(bound.verification, HasSubstr("\"y\" is empty"));
  const Model& result = bound.model;
  EXPECT_THAT(fix_model(result).changes, IsEmpty());
  EXPECT_THAT(graph_of(result).nodes[0].inputs, ElementsAre("b", "s", "", "", "cut:0"));
  const auto binding = [&](const std::string& text) {
    return [=] { fix_model(model, {.bindings = {text}}); };
  };
  EXPECT_THAT(binding("nms:a:cut:0=threshold"), ThrowsError("no slot 'threshold'"));
  EXPECT_THAT(binding("nms:a:cut:0=boxes"), ThrowsError("holds \"b\""));
  EXPECT_THAT(binding("nms:a:b=iou_threshold"), ThrowsError("'boxes' is required"));
  EXPECT_THAT(binding("other:cut:0=iou_threshold"), ThrowsError("NODE:VALUE=SLOT"));
}

TEST(Fix, RewritesTfHalfPixelToPickTheSamePixels) {
  for (const bool floors : {true, false}) {
    GraphBuilder g({.opset = 13});
    g.output("y", g.Resize({.X = g.input<float>("x", {"n"}),
                            .sizes = g.input<int64_t>("m", {1}),
                            .coordinate_transformation_mode = "tf_half_pixel_for_nn",
                            .nearest_mode = floors ? "floor" : "round_prefer_floor"}));
    const Session session(fixed(g.build()));
    for (int64_t n = 1; n < 12; ++n) {
      std::vector<float> ramp;
      for (int64_t i = 0; i < n; ++i) ramp.push_back(static_cast<float>(i));
      for (int64_t m = 1; m < 24; ++m) {
        // (i + 1/2) n / m: its floor, or the ceiling of one half less.
        std::vector<int64_t> picks;
        for (int64_t i = 0; i < m; ++i)
          picks.push_back(std::min(n - 1, ((2 * i + 1) * n + (floors ? 0 : m - 1)) / (2 * m)));
        const Value y =
            session.run({{"x", Tensor::of(ramp)}, {"m", Tensor::of<int64_t>({m})}}).at("y");
        EXPECT_EQ(y.tensor().to_vector<int64_t>(), picks) << n << " to " << m;
      }
    }
  }
}

TEST(Fix, TidiesWhatAConverterLeaves) {
  const Model result = fixed(model_of(R"(
    g (float16[2] x, int64[2] mask) => (float[2] y) <float16[2] m, float[2] a> {
      [n] y = Neg (a)
      [n] a = Mul (x, m)
      [n_2] m = Cast <to = 1> (mask)
    })"));
  std::vector<std::string> names;
  for (const NodeDef& node : graph_of(result).nodes) names.push_back(node.name);
  EXPECT_THAT(names, ElementsAre("n_2", "n_3", "n"));
  EXPECT_EQ(graph_of(result).value_info.size(), 1);
  EXPECT_EQ(to_string(result.outputs().front().type), "float16[2]");
}

TEST(Fix, RewritesForATargetAndSaysHowCloseItStays) {
  const FixResult result =
      fix_model(model_of("g (double[N] x) => (double[N] y) { a = Identity (x)  y = Mish (a) }"),
                {.simplify = true, .opset = 11, .dtypes = {{DType::Float64, DType::Float32}}});
  EXPECT_THAT(operators_of(graph_of(result.model).nodes), ElementsAre("Softplus", "Tanh", "Mul"));
  EXPECT_EQ(result.model.opset(), 11);
  EXPECT_EQ(to_string(result.model.inputs().front().type), "float32[N]");
  EXPECT_EQ(result.samples, 2);
  EXPECT_THAT(result.difference, testing::AllOf(testing::Gt(0), testing::Lt(1e-6)));
}

TEST(Extract, GivesWhatTheWholeDoes) {
  const ExtractResult part = extract_model(
      model_of("g (float[2] x) => (float[2] y) { a = Exp (x)  b = Neg (a)  y = Abs (b) }"),
      {.from = {"a"}, .to = {"b"}});
  EXPECT_TRUE(part.verified);
  const Value b = Session(part.model).run({{"a", Tensor::of<float>({1, 2})}}).at("b");
  EXPECT_THAT(b.tensor().to_vector<float>(), ElementsAre(-1, -2));
}

TEST(Fix, ComparesWhatIsRandomOnTheSameDraws) {
  const FixResult result = fix_model(model_of(R"(
    g (float[1,1,2,2] x) => (float[] y) <float[4] a = {1,1,2,2}> {
      b = Abs (a)  k = Abs (b)  big = Resize (x, "", k)  y = RandomUniformLike (big) })"));
  EXPECT_TRUE(result.verified);
  EXPECT_EQ(result.verification, "its outputs on seeded inputs are the same as before");
}

TEST(Fix, RefusesARepairThatChangesTheOutputs) {
  // A kernel that disagrees with its own rule.
  FixOptions options;
  const KernelFactory transposed = [](const Node& node) -> Kernel {
    const auto x = node.required("X");
    const auto y = node.output();
    return [=](Frame& frame) { frame.set(y, frame[x].reshaped({1, 1, 4, 2})); };
  };
  options.session.registry.add("Abs", {transposed, like()});
  const Model model = model_of(R"(
    g (float[1,1,2,4] x) => (float[] y) {
      a = Abs (x)  shape = Shape (a)  k = Cast <to = 1> (shape)  y = Resize (x, "", k) })");
  EXPECT_THAT([&] { fix_model(model, options); }, ThrowsError("would change the output \"y\""));
}

}  // namespace
}  // namespace onnxrun
