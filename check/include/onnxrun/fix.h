// Repairs what check_model() finds, and rewrites a model for its target. See docs/checks.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxrun/check.h"
#include "onnxrun/session.h"

namespace onnxrun {

struct FixOptions {
  /// Lengths to pin in the model: whole shapes by an input's name, and dimensions by theirs.
  std::map<std::string, Shape> shapes{};
  std::map<std::string, int64_t> dims{};
  /// Inputs to move, each as "NODE:VALUE=SLOT". A nameless node goes by its first output.
  std::vector<std::string> bindings{};
  /// Wrap each Resize of rank below 4 in Unsqueeze and Squeeze.
  bool resize_4d = false;
  /// Run the model before and after, and throw unless the results agree.
  bool verify = true;
  /// For those runs. Inputs that are not given are made from the session's seed.
  NamedValues inputs{};
  SessionOptions session{};
  /// As in RunOptions, for each of those runs.
  std::function<bool()> should_stop{};

  /// Fold constants and shape arithmetic, inline an If whose condition is known, drop what does
  /// nothing, and take initializers out of the inputs.
  bool simplify = false;
  /// The opset of the default domain, and the IR version, to move to. 0 asks for no move.
  int opset = 0;
  int ir_version = 0;
  /// Replace ONNX Runtime's own operators by standard ones.
  bool standard = false;
  /// Element types to replace: from, and to.
  std::vector<std::pair<DType, DType>> dtypes{};
  /// Whether that changes the inputs and outputs too. It usually does, but not to a 16-bit float.
  enum class Io : uint8_t { Usual, Keep, Convert };
  Io io = Io::Usual;
  /// The share of its scale by which these may move an output, in place of what the types explain.
  std::optional<double> tolerance{};
};

struct Change {
  /// The code of the finding that it repairs, or of the option that asks for it: "pin", "bind",
  /// "resize-4d", "simplify", "opset", "ir-version", "standard", "dtype" or "dtype-kept".
  std::string code{};
  std::string node{};
  /// One line, which names the node.
  std::string text{};
};

struct FixResult {
  /// All that no change mentions is as it was.
  Model model;
  std::vector<Change> changes{};
  /// The errors and warnings that are left.
  std::vector<Finding> remaining{};
  /// Whether the result was run and, if it has a "before", an output could be compared with that;
  /// and how that went, or why not.
  bool verified = false;
  std::string verification{};
  /// On how many sets of inputs, and the most that an output moved, as a share of its scale.
  int samples = 0;
  double difference = 0;
};

FixResult fix_model(const Model& model, const FixOptions& options = {});

/// Writes over a model's file in the form that the file has, text or binary, whatever its name.
/// Text keeps its comments.
void save_in_place(const Model& model, const std::string& path);
/// As Model::save(), but text keeps the comments of the file that the model came from. Returns how
/// many are lost because the new file is binary.
size_t save_with_comments(const Model& model, const std::string& path);
/// The same with the comments of this text.
size_t save_with_comments(const Model& model, const std::string& path, std::string_view original);

struct PipedModel {
  Model model;
  std::string text{};  ///< Empty if it came in binary.
};

/// A pipe can be read only once, so the text with its comments is kept beside the model.
PipedModel load_from_pipe(const std::string& path);

}  // namespace onnxrun
