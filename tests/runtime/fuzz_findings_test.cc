// What the fuzzers have found, with the right answers.
#include "onnxrun/check.h"
#include "onnxrun/seeded_inputs.h"
#include "onnxrun/testing.h"
#include "tests/runtime/text_models.h"

namespace onnxrun {
namespace {

TEST(FuzzFinding, ANodeMayNameNoneOfItsOutputs) {
  const Model unnamed = model(19, R"(g (float x) => (float y) <string[2] s = {"one", "other"}> {
    "" = Equal(s, s)  "" = IsNaN(x)  y = Neg(x) })");
  for (const bool optimize : {false, true}) {
    EXPECT_THAT(Session(unnamed, {.optimize = optimize}).run({{"x", Tensor::scalar(2.0F)}}).at("y"),
                IsExactly(Tensor::scalar(-2.0F)));
  }
}

TEST(FuzzFinding, AHalfKeepsItsTypeWhereOnlyFoldingTellsIt) {
  const Model encoded = Model::from_text(R"(
    <ir_version: 10, opset_import: ["" : 22, "ai.onnx.ml" : 4]>
    g () => (y) <string[1] x = {"a"}> {
      label = ai.onnx.ml.LabelEncoder <keys_strings = ["a"], values_tensor = float16[1] {49152},
                                       default_tensor = float16[1] {0}> (x)
      y = Abs(label) })");
  EXPECT_THAT(Session(encoded).run({}).at("y"),
              IsExactly(Tensor::of<float>({2}).to(DType::Float16)));
}

TEST(FuzzFinding, AVectorMayBeJoinedOnItsWayToAConvolution) {
  const Model joined = model(19, R"(g (float[1] s, float[1, 1, 2] x) => (y)
    <float[1, 1, 1] w = {3}> {
    both = Concat <axis = 0> (s, s)  scaled = Mul(x, both)  y = Conv(scaled, w) })");
  EXPECT_THAT(Session(joined)
                  .run({{"s", Tensor::of<float>({2})}, {"x", Tensor::of<float>({1, 1, 2}, {1, 5})}})
                  .at("y"),
              IsExactly(Tensor::of<float>({1, 1, 2}, {6, 30})));
}

TEST(FuzzFinding, ASplitOfZeroIsRefusedAndCrashesNoInference) {
  const Model split = model(19, R"(g (float[4] x) => (seq(float) y) <int64 zero = {0}> {
    y = SplitToSequence(x, zero) })");
  EXPECT_NO_THROW(check_model(split));
  EXPECT_THAT([&] { Session(split).run(seeded_inputs(split).values); },
              ThrowsError("split", "positive"));
}

TEST(FuzzFinding, EllipsesOfUnequalRanksBroadcastAndCrashNoInference) {
  const Model product = model(19, R"(g () => (float[2] y)
    <float[3] a = {1, 2, 3}, float[2] b = {1, 10}> {
    y = Einsum <equation = "...X,...->..."> (a, b) })");
  for (const Finding& finding : check_model(product)) EXPECT_NE(finding.severity, Severity::Error);
  EXPECT_THAT(Session(product).run({}).at("y"), IsExactly(Tensor::of<float>({6, 60})));
}

}  // namespace
}  // namespace onnxrun
