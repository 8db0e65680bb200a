// Runs a model before and after a change, and says how close the results are.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnxrun/fix.h"

namespace onnxrun::check {

/// How far an output may move, as a share of its scale.
struct Leeway {
  bool is_exact = false;
  /// By default, what its type explains.
  std::optional<double> share{};
};

struct Closeness {
  /// Why an output is too far from what it was, or "".
  std::string complaint{};
  double difference = 0;
  /// The outputs that showed no more than their shapes, each with why: "is random".
  std::map<std::string, std::string> uncompared{};
  bool has_compared_any = true;

  /// `"y" is random and "z" is all NaN`
  std::string uncompared_text() const;
};

class Verifier {
 public:
  /// Runs the model on the given or seeded inputs, and at other lengths if some are open. Throws if
  /// it does not run on the first.
  Verifier(const Model& before, const FixOptions& options, bool tries_other_size = true);

  Closeness measure(const Model& after, const Leeway& leeway);
  /// Shows each node of the runs of a model that takes the same inputs.
  void observe(const Model& model, const std::function<void(const NodeEvent&)>& observer) const;
  /// "seeded inputs of two sizes"
  std::string inputs_text() const;
  int sample_count() const { return static_cast<int>(samples_.size()); }

 private:
  struct Sample {
    NamedValues inputs, expected;
    std::optional<NamedValues> reseeded{}, precise{};
  };

  /// Its random nodes draw the same numbers, whatever a change has done to their places.
  Session open(const Model& model, uint64_t seed_offset = 0, bool is_precise = false) const;
  NamedValues run(const Session& session, const NamedValues& inputs,
                  const std::function<void(const NodeEvent&)>& observer = {}) const;
  void note_blank_outputs(Closeness& closeness) const;
  void add_other_size(const Session& session);
  void judge(Sample& sample, const std::string& name, const Value& actual, const Leeway& leeway,
             Closeness& closeness) const;

  Model before_;
  const FixOptions& options_;
  std::vector<Sample> samples_;
  bool is_random_ = true;
  bool has_open_lengths_ = false;
};

}  // namespace onnxrun::check
