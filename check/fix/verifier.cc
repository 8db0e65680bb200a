#include "check/fix/verifier.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "check/diff/parts.h"
#include "check/lint/facts.h"
#include "io/elements.h"
#include "io/formats.h"
#include "io/input_uses.h"
#include "onnxrun/compare.h"
#include "onnxrun/print.h"
#include "onnxrun/remedy.h"
#include "onnxrun/seeded_inputs.h"
#include "runtime/bind/bound_model.h"
#include "runtime/core/message.h"
#include "runtime/plan/patch.h"

namespace onnxrun::check {
namespace {

// An image must often halve five times.
int64_t other_length(int64_t length) {
  constexpr int64_t kStride = 32;
  return length == 1 ? 2 : length < 2 * kStride ? length + 3 : length + kStride;
}

// Finds the largest error, in a sequence too. Only shapes, integers and infinities can mismatch.
Comparison farthest(const Value& actual, const Value& expected) {
  return compare(actual, expected,
                 {.rtol = 0, .atol = std::numeric_limits<double>::max(), .any_float = true});
}

DType innermost_dtype(const Type& type) {
  return type.element ? innermost_dtype(*type.element) : type.dtype;
}

bool rounds_activations(const Model& model, const Registry& registry) {
  const SessionOptions plain{.optimize = false, .registry = registry};
  const BoundModel bound = bind_model(model.contents().def, plain);
  return std::ranges::any_of(bound.graph.nodes, [&](const BoundNode& node) {
    return (node.is("QuantizeLinear") || node.is("DynamicQuantizeLinear")) &&
           !bound.values[node.subject()].constant;
  });
}

// A node without a seed of its own takes one from its place, which a change moves. Names and the
// order may change too, so all get the same. Nothing if there is no such node.
std::optional<Model> with_seeds(const Model& model, const SessionOptions& options) {
  const Facts facts(model, options.registry);
  const auto seed = static_cast<uint16_t>(options.seed);  // A float must hold it.
  std::optional<ModelEditor> editor;
  for (const NodeFacts& node : facts.nodes()) {
    const Binding& binding = node.binding;
    const bool takes_seed = binding.schema && find_slot(binding.schema->attributes, "seed");
    if (!takes_seed || !is_random(binding.node) || binding.given_attribute("seed") ||
        !facts.is_in_file(binding.node.source))
      continue;
    if (!editor) editor.emplace(model, facts.context());
    editor->patch(*node.node)
        .node()
        .set_attribute("seed", node.is("Dropout") ? Attribute(int64_t{seed})
                                                  : Attribute(static_cast<float>(seed)));
  }
  return editor ? std::optional(editor->commit()) : std::nullopt;
}

}  // namespace

std::string Closeness::uncompared_text() const {
  std::vector<std::string> reasons;
  for (const auto& [name, reason] : uncompared) reasons.push_back(cat(quote(name), ' ', reason));
  return listing(reasons, "and");
}

Verifier::Verifier(const Model& before, const FixOptions& options, bool tries_other_size)
    : before_(before), options_(options) {
  try {
    is_random_ = with_seeds(before, options.session).has_value();
    const Session session = open(before);
    NamedValues inputs =
        seeded_inputs(before, {.seed = options.session.seed}, options.inputs).values;
    NamedValues expected = run(session, inputs);
    samples_.push_back({std::move(inputs), std::move(expected)});
    if (tries_other_size) add_other_size(session);
  } catch (const Error& error) {
    throw RemediableError(
        cat("cannot verify the repair, since the model does not run: ", error.what()),
        error.subject(), {{Remedy::Kind::GiveInputs, before.path()}});
  }
}

// A model seldom says which of its open lengths are free, so fewer and fewer are changed until it
// runs. A mask's follow from the other inputs'.
void Verifier::add_other_size(const Session& session) {
  using Choice = bool (*)(size_t axis, size_t rank);
  const Choice all = [](size_t, size_t) { return true; },
               inner = [](size_t axis, size_t) { return axis > 0; },
               sides = [](size_t axis, size_t rank) { return axis > 0 && axis + 2 >= rank; },
               leading = [](size_t axis, size_t) { return axis == 0; };
  std::set<std::map<std::string, Shape>> tried;
  for (const Choice changes : {all, inner, sides, leading}) {
    for (const bool is_first_alone : {false, true}) {
      SeedOptions other{.seed = options_.session.seed + 1};
      NamedValues kept = options_.inputs;
      for (const auto& [name, type] : before_.inputs()) {
        if (!type.shape || type.fixed_shape()) continue;
        has_open_lengths_ = true;
        kept.erase(name);
        if (!other.shapes.empty() && (is_first_alone || mentions(name, "mask"))) continue;
        const Shape& first = samples_.front().inputs.at(name).tensor().shape();
        Shape shape = first;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          if (!(*type.shape)[axis].is_fixed() && changes(axis, shape.size()))
            shape[axis] = other_length(shape[axis]);
        }
        if (shape != first) other.shapes[name] = shape;
      }
      if (other.shapes.empty() || !tried.insert(other.shapes).second) continue;
      try {
        NamedValues inputs = seeded_inputs(before_, other, kept).values,
                    expected = run(session, inputs);
        samples_.push_back({std::move(inputs), std::move(expected)});
        return;
      } catch (const Error&) {
        if (options_.should_stop && options_.should_stop()) throw;
      }
    }
  }
}

Session Verifier::open(const Model& model, uint64_t seed_offset, bool is_precise) const {
  SessionOptions plain = options_.session;
  plain.optimize = false;
  plain.seed += seed_offset;
  if (is_precise) plain.precision = Precision::Float64;
  return Session(is_random_ ? with_seeds(model, options_.session).value_or(model) : model, plain);
}

NamedValues Verifier::run(const Session& session, const NamedValues& inputs,
                          const std::function<void(const NodeEvent&)>& observer) const {
  NamedValues converted = inputs;
  for (const auto& [name, type] : all_inputs(session.model())) {
    if (converted.contains(name)) converted[name] = convert_checked(converted[name], type);
  }
  return session.run(converted, {.observer = observer, .should_stop = options_.should_stop});
}

void Verifier::observe(const Model& model,
                       const std::function<void(const NodeEvent&)>& observer) const {
  // With its own draws: nodes that draw alike could hide how large their difference gets.
  SessionOptions plain = options_.session;
  plain.optimize = false;
  const Session session(model, plain);
  for (const Sample& sample : samples_) run(session, sample.inputs, observer);
}

Closeness Verifier::measure(const Model& after, const Leeway& leeway) {
  Closeness closeness;
  try {
    const Session session = open(after);
    for (Sample& sample : samples_) {
      for (const auto& [name, actual] : run(session, sample.inputs)) {
        judge(sample, name, actual, leeway, closeness);
        if (!closeness.complaint.empty()) return closeness;
      }
    }
  } catch (const Error& error) {
    if (options_.should_stop && options_.should_stop()) throw;
    closeness.complaint = cat("the repaired model would not run: ", error.what());
  }
  note_blank_outputs(closeness);
  closeness.has_compared_any = closeness.uncompared.empty() ||
                               closeness.uncompared.size() < samples_.front().expected.size();
  return closeness;
}

// NaN equals NaN whatever led to it, and so does nothing equal nothing.
void Verifier::note_blank_outputs(Closeness& closeness) const {
  for (const auto& [name, type] : before_.outputs()) {
    int64_t elements = 0, nans = 0;
    for (const Sample& sample : samples_) {
      for (const NamedValue& part :
           flatten(std::array{NamedValue{name, sample.expected.at(name)}})) {
        const Tensor& tensor = part.value.tensor();
        elements += tensor.size();
        if (is_float(tensor.dtype())) nans += statistics(tensor).nans;
      }
    }
    const bool is_always_empty = type.shape && std::ranges::any_of(*type.shape, [](const Dim& dim) {
                                   return dim.size == 0;
                                 });
    if (elements == nans && !is_always_empty)
      closeness.uncompared.emplace(name, elements == 0 ? "is empty" : "is all NaN");
  }
}

void Verifier::judge(Sample& sample, const std::string& name, const Value& actual,
                     const Leeway& leeway, Closeness& closeness) const {
  const Value& expected = sample.expected.at(name);
  const DType dtype = innermost_dtype(expected.type());
  const Comparison found =
      farthest(is_integer(dtype) ? convert_checked(actual, expected.type()) : actual, expected);
  double allowed = leeway.is_exact ? 0 : leeway.share.value_or(scale_tolerance(dtype));
  const auto is_close = [&] { return found.matches() && found.scaled_error <= allowed; };
  if (!is_close() && (found.matches() || found.difference == Comparison::Difference::Elements)) {
    // A custom operator, or a Dropout too old to take a seed, still draws by its place.
    if (!sample.reseeded) sample.reseeded = run(open(before_, 1), sample.inputs);
    if (!compare(sample.reseeded->at(name), expected, {.rtol = 0, .atol = 0})) {
      closeness.uncompared.emplace(name, "is random");
      return;
    }
  }
  // Where a model rounds its activations, a last bit can become a whole step.
  if (!is_close() && found.matches() && !leeway.is_exact && !leeway.share) {
    constexpr double kRoundings = 4, kFewSteps = 0.05;
    if (!sample.precise) sample.precise = run(open(before_, 0, true), sample.inputs);
    const Comparison own = farthest(sample.precise->at(name), expected);
    if (rounds_activations(before_, options_.session.registry))
      allowed = std::max(allowed, kFewSteps);
    if (own) allowed = std::max(allowed, kRoundings * own.scaled_error);
  }
  closeness.difference = std::max(closeness.difference, found.scaled_error);
  if (is_close()) return;
  closeness.complaint =
      cat("the repair would change the output ", quote(name), ": ",
          found ? cat("by ", rounded_text(found.scaled_error, 2), " of its scale, where ",
                      rounded_text(allowed, 2), " is allowed")
                : compare(actual, expected, {.any_float = true}).text());
}

std::string Verifier::inputs_text() const {
  if (samples_.size() > 1)
    return options_.inputs.empty() ? "seeded inputs of two sizes"
                                   : "the given inputs and seeded ones of another size";
  return cat(options_.inputs.empty() ? "seeded" : "the given", " inputs",
             has_open_lengths_ ? " (it ran at no other size that was tried)" : "");
}

}  // namespace onnxrun::check
