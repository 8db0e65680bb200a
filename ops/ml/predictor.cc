#include "ops/ml/predictor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/ml/lists.h"
#include "ops/support/shape_rules.h"
#include "ops/support/vector_math.h"
#include "ops/tensor/gather.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// The inverse of the normal distribution function, by Newton's method on its logarithm. That is
// concave, so the steps close in from one side.
double probit(double p) {
  if (p > 0.5) return -probit(1 - p);
  if (!(p > 0)) return p == 0 ? -INFINITY : NAN;
  if (p == 0.5) return 0;
  double x = -std::sqrt(-2 * std::log(2 * p));
  for (int turn = 0; turn < 8; ++turn) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / p) * below / density;
  }
  return x;
}

// The exponentials of all rows are taken at once, since a row is short.
void softmax(std::span<double> scores, size_t width, bool keeps_zeros) {
  const auto is_left_out = [=](double score) { return keeps_zeros && std::abs(score) <= 1e-7; };
  for (size_t first = 0; first < scores.size(); first += width) {
    const std::span row = scores.subspan(first, width);
    double top = -INFINITY;
    for (const double score : row) top = is_left_out(score) ? top : std::max(top, score);
    for (double& score : row) score = is_left_out(score) ? -INFINITY : score - top;
  }
  exp_row(scores.data(), scores.data(), std::ssize(scores));
  for (size_t first = 0; first < scores.size(); first += width) {
    const std::span row = scores.subspan(first, width);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& score : row) score /= total == 0 ? 1 : total;
  }
}

void predict(const Predictor& predictor, const Batch& batch) {
  predictor.predict(batch);
  const std::span scores(batch.scores, batch.rows * predictor.scores);
  for (int64_t row = 0; row < batch.rows; ++row) {
    const std::span own = scores.subspan(row * predictor.scores, predictor.scores);
    if (batch.classes[row] < 0) batch.classes[row] = std::ranges::max_element(own) - own.begin();
  }
  switch (predictor.transform) {
    case PostTransform::None: break;
    case PostTransform::Softmax: softmax(scores, predictor.scores, false); break;
    case PostTransform::SoftmaxZero: softmax(scores, predictor.scores, true); break;
    case PostTransform::Logistic:
      for (double& score : scores) score = 1 / (1 + std::exp(-score));
      break;
    case PostTransform::Probit: std::ranges::transform(scores, scores.begin(), probit); break;
  }
}

}  // namespace

PostTransform post_transform_of(const Node& node) {
  return node.choice<PostTransform>("post_transform", {{"NONE", PostTransform::None},
                                                       {"SOFTMAX", PostTransform::Softmax},
                                                       {"LOGISTIC", PostTransform::Logistic},
                                                       {"SOFTMAX_ZERO", PostTransform::SoftmaxZero},
                                                       {"PROBIT", PostTransform::Probit}});
}

void infer_predictions(const Node& node, Inference& infer, const Length& scores) {
  const Lengths x = infer.knows_shape() ? infer.shape() : Lengths(2);
  const Length rows = x.size() < 2 ? 1 : x[0];
  const bool classifies = node.schema().outputs.size() > 1;
  if (classifies) infer.set("Y", {rows});
  infer.set(classifies ? "Z" : "Y", {rows, scores});
}

Kernel predictor_kernel(const Node& node, const Predictor& predictor) {
  const bool classifies = node.schema().outputs.size() > 1;
  require(!classifies || predictor.labels.size() > 0, "it needs at least one class label");
  const auto input = node.required("X");
  const Output labels_output = classifies ? node.output("Y") : Output{};
  const Output scores_output = node.output(classifies ? "Z" : "Y");
  const DType dtype = node.dtype(scores_output);
  return [=](Frame& frame) {
    const Rows rows = rows_of(frame[input], input);
    require(predictor.allows_more_features ? rows.width >= predictor.features
                                           : rows.width == predictor.features,
            input, " has shape ", frame[input].shape(), ", but the model reads ",
            predictor.features, " features");
    const Tensor x = frame[input].to(DType::Float64);
    Tensor scores = Tensor::zeros(DType::Float64, {rows.count, predictor.scores});
    Tensor classes = Tensor::uninitialized(DType::Int64, {rows.count});
    std::ranges::fill(classes.values<int64_t>(), -1);
    parallel_for(rows.count, predictor.cost, [&](int64_t begin, int64_t end) {
      predict(predictor,
              {end - begin, rows.width, x.data<double>() + begin * rows.width,
               scores.data<double>() + begin * predictor.scores, classes.data<int64_t>() + begin});
    });
    if (classifies) frame.set(labels_output, gather_along(predictor.labels, 0, classes));
    frame.set(scores_output, scores.to(dtype == DType::Undefined ? frame[input].dtype() : dtype));
  };
}

}  // namespace onnxrun::ops
