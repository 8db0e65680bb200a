#include "onnxrun/fix.h"

#include <algorithm>
#include <set>

#include "check/fix/expansion.h"
#include "check/fix/verifier.h"
#include "check/lint/rules.h"
#include "io/elements.h"
#include "onnxrun/seeded_inputs.h"
#include "runtime/core/message.h"

namespace onnxrun {
namespace {

using check::Facts;
using check::Issue;

bool is_error(const Finding& finding) { return finding.severity == Severity::Error; }

// The lengths that the options pin, by symbol. Throws if the model has no place for one.
std::map<std::string, int64_t> symbols_to_pin(const Model& model, const FixOptions& options) {
  std::vector<std::string> inputs, symbols;
  for (const auto& [name, type] : model.inputs()) {
    inputs.push_back(name);
    for (const Dim& dim : type.shape.value_or(Dims())) symbols.push_back(dim.symbol);
  }
  for (const auto& [symbol, length] : options.dims) {
    require(!symbol.empty() && std::ranges::count(symbols, symbol) > 0, "no input has a dimension ",
            quote(symbol), suggestion(symbol, symbols));
    require(length >= 0, "dimension ", quote(symbol), " cannot be ", length);
  }
  std::map<std::string, int64_t> lengths = options.dims;
  for (const auto& [name, shape] : options.shapes) {
    const auto input = std::ranges::find(model.inputs(), name, &ValueInfo::name);
    require(input != model.inputs().end(), "the model has no input ", quote(name),
            suggestion(name, inputs));
    element_count(shape);
    const Dims dims = input->type.shape.value_or(Dims(shape.size()));
    const auto fits = [](const Dim& dim, int64_t n) { return !dim.is_fixed() || dim.size == n; };
    require(input->type.kind == Type::Kind::Tensor && std::ranges::equal(dims, shape, fits),
            "input ", quote(name), " is ", input->type, ", so its shape cannot be ", shape);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const std::string& symbol = dims[axis].symbol;
      if (symbol.empty() || symbol == "?") continue;
      const int64_t earlier = lengths.emplace(symbol, shape[axis]).first->second;
      require(earlier == shape[axis], "dimension ", quote(symbol), " cannot be both ", earlier,
              " and ", shape[axis]);
    }
  }
  return lengths;
}

bool is_lack(const Finding& finding) {
  return finding.code == "unknown-operator" || finding.code == "no-kernel";
}

std::string verdict(const check::Closeness& closeness, std::string_view outputs,
                    std::string_view before) {
  if (!closeness.has_compared_any)
    return cat(outputs, " could not be compared, since ", closeness.uncompared_text());
  return cat(outputs,
             closeness.difference == 0
                 ? cat(" are the same as ", before)
                 : cat(" differ from ", before, " by at most ",
                       rounded_text(closeness.difference, 2), " of their scale"),
             closeness.uncompared.empty()
                 ? ""
                 : "; not all could be compared, since " + closeness.uncompared_text());
}

class Fixer {
 public:
  Fixer(const Model& model, const FixOptions& options) : options_(options), work_{model, options} {}

  FixResult run() && {
    pin();
    if (!options_.bindings.empty()) {
      on_request([&](const Facts& facts, check::Issues& issues) {
        move_inputs(facts, options_.bindings, issues);
      });
    }
    repair_errors();
    before_ = work_.model;
    repair_warnings();
    if (options_.resize_4d) on_request(check::wrap_low_rank_resizes), repair_warnings();
    if (asks_for_more()) transform();
    std::vector<Finding> findings = check_model(work_.model, work_.registry());
    // ONNX's checker has its say only once all else is mended.
    if (!findings.empty() && findings.front().code == "onnx-checker" &&
        repair(Severity::Warning, true))
      findings = check_model(work_.model, work_.registry());
    FixResult result{work_.model};
    for (Finding& finding : findings) {
      if (finding.severity != Severity::Note) result.remaining.push_back(std::move(finding));
    }
    verify(result);
    result.changes = std::move(work_.changes);
    return result;
  }

 private:
  void pin() {
    const std::map<std::string, int64_t> lengths = symbols_to_pin(work_.model, options_);
    if (lengths.empty() && options_.shapes.empty()) return;
    FileEditor editor(work_.model);
    for (const auto& [symbol, length] : lengths) {
      editor.pin_symbol(symbol, length);
      if (options_.dims.contains(symbol))
        work_.changes.push_back({"pin", "", cat("pin dimension ", quote(symbol), " to ", length)});
    }
    for (const auto& [name, shape] : options_.shapes) {
      editor.set_input_shape(name, shape);
      work_.changes.push_back({"pin", "", cat("pin the shape of ", quote(name), " to ", shape)});
    }
    work_.model = editor.finish();
  }

  // Whether there was anything to do.
  bool apply(const Facts& facts, const std::vector<Issue>& issues) {
    std::optional<ModelEditor> editor;
    for (const Issue& issue : issues) {
      if (!issue.repair) continue;
      if (!editor) editor.emplace(work_.model, facts.context());
      issue.repair(*editor);
      const Finding& finding = issue.finding;
      work_.changes.push_back(
          {finding.code, finding.node,
           finding.title.empty() ? issue.change : cat(finding.title, ": ", issue.change)});
    }
    if (editor) work_.model = editor->commit();
    return editor.has_value();
  }

  void on_request(const std::function<void(const Facts&, check::Issues&)>& rule) {
    const Facts facts(work_.model, options_.session.registry);
    check::Issues issues;
    rule(facts, issues);
    const std::vector<Issue> settled = std::move(issues).settle(facts);
    for (const Issue& issue : settled)
      require(issue.finding.fixable, issue.finding.title, ": ", issue.finding.advice);
    apply(facts, settled);
  }

  bool repair(Severity severity, bool asks_onnx = false) {
    const Model model = work_.model;
    const Facts facts(model, work_.registry());
    std::vector<Issue> issues = find_issues(facts, asks_onnx);
    std::erase_if(issues, [&](const Issue& issue) { return issue.finding.severity != severity; });
    std::string round;
    for (const Issue& issue : issues) round += issue.repair ? issue.finding.text() : "";
    // A repair that leaves its finding as it was would be made for ever.
    return rounds_.insert(std::move(round)).second && apply(facts, issues);
  }

  // A repair can bring the next fault to light, as an invalid node's outputs have no types.
  void repair_errors() {
    if (options_.opset > 0 && !work_.def().opsets.contains("")) {
      work_.edit([&](const Facts&, ModelEditor& editor) {
        return editor.import("", options_.opset), true;
      });
      work_.changes.push_back({"opset", "", cat("import opset ", options_.opset)});
    }
    while (repair(Severity::Error)) continue;
    if (options_.opset == 0 || !first_error(false)) return;
    // What is wrong at its own opset may be right at the new one.
    repair_warnings();
    require_sound_graph();
    check::separate_scopes(work_);
    move_to_opset(work_, options_.opset, false);
    while (repair(Severity::Error)) continue;
  }

  void repair_warnings() {
    const size_t earlier = work_.changes.size();
    rounds_.clear();
    while (repair(Severity::Warning)) continue;
    // Only the repaired model takes a larger batch, so from here on that is what counts as before.
    const auto repairs = std::span(work_.changes).subspan(earlier);
    if (!before_ || !options_.verify ||
        std::ranges::count(repairs, "baked-batch", &Change::code) == 0 || first_error(true))
      return;
    SeedOptions single{.seed = options_.session.seed};
    for (const ValueInfo& input : before_->inputs()) {
      for (const size_t axis : check::batch_axes(input)) {
        const std::string& symbol = input.type.shape.value()[axis].symbol;
        if (!symbol.empty()) single.dims[symbol] = 1;
      }
    }
    FixOptions seeded = options_;
    seeded.inputs = seeded_inputs(*before_, single).values;
    const check::Closeness closeness =
        check::Verifier(*before_, seeded, false).measure(work_.model, {.is_exact = true});
    require(closeness.complaint.empty(), closeness.complaint);
    before_ = work_.model;
    verifier_.reset();
    batch_verdict_ = "; with a batch of 1, " + verdict(closeness, "its outputs", "they were");
  }

  std::optional<Finding> first_error(bool counts_lacks) const {
    const Facts facts(work_.model, work_.registry());
    for (const Issue& issue : find_issues(facts)) {
      if (is_error(issue.finding) && (counts_lacks || !is_lack(issue.finding)))
        return issue.finding;
    }
    return std::nullopt;
  }

  [[noreturn]] static void refuse(std::string_view why, const Finding& error) {
    throw Error(cat(why, ": ", error.text()), {error.node, error.op_type, error.slot, error.value});
  }

  void require_sound_graph() const {
    using enum Problem::Kind;
    for (const Problem& problem : bind_model(work_.def(), work_.registry()).problems) {
      if (problem.kind == UndefinedValue || problem.kind == DefinedTwice || problem.kind == Cycle ||
          problem.kind == Limit)
        throw Error("the model has an error that must be mended first: " + problem.text(),
                    problem.subject);
    }
  }

  bool asks_for_more() const {
    return options_.simplify || options_.standard || options_.opset != 0 ||
           options_.ir_version != 0 || !options_.dtypes.empty();
  }

  void transform() {
    if (const std::optional<Finding> error = first_error(false))
      refuse("the model has an error that must be mended first", *error);
    if (options_.verify) verifier();
    check::separate_scopes(work_);
    // Before a move, it makes constants of operands that may have to become attributes.
    if (options_.simplify) simplify(work_);
    const size_t earlier = work_.changes.size();
    if (options_.opset != 0) {
      move_to_opset(work_, options_.opset, options_.standard);
    } else if (options_.standard) {
      make_standard(work_);
    }
    if (options_.simplify && work_.changes.size() > earlier) simplify(work_);
    for (const auto& [from, to] : options_.dtypes)
      convert_dtype(work_, from, to, options_.verify ? &verifier() : nullptr);
    if (options_.ir_version != 0) move_to_ir_version(work_, options_.ir_version);
    if (const std::optional<Finding> error = first_error(false))
      refuse("the result would be invalid", *error);
    repair_warnings();
  }

  check::Verifier& verifier() {
    return verifier_ ? *verifier_ : verifier_.emplace(before_.value(), options_);
  }

  // A repair is exact. What is done on request may change the order of a sum, or the type.
  check::Leeway leeway() const {
    check::Leeway leeway{!asks_for_more() && !options_.resize_4d, options_.tolerance};
    for (const auto& [from, to] : options_.dtypes) {
      if (!options_.tolerance && is_float(to))
        leeway.share = std::max(leeway.share.value_or(0), check::conversion_tolerance(from, to));
    }
    return leeway;
  }

  void verify(FixResult& result) {
    if (work_.changes.empty() || !options_.verify) {
      result.verification = options_.verify ? "nothing changed" : "not run, as was asked";
      return;
    }
    if (std::ranges::any_of(result.remaining, is_error)) {
      result.verification = "not run, since errors remain";
      return;
    }
    const std::string inputs = verifier().inputs_text();
    result.verified = true;
    result.samples = verifier().sample_count();
    if (&before_->contents() == &work_.model.contents()) {
      result.verification = cat("it runs on ", inputs, batch_verdict_);
      return;
    }
    const check::Closeness closeness = verifier().measure(work_.model, leeway());
    require(closeness.complaint.empty(), closeness.complaint);
    result.verified = closeness.has_compared_any;
    result.difference = closeness.difference;
    result.verification = verdict(closeness, "its outputs on " + inputs, "before");
  }

  const FixOptions& options_;
  check::Work work_;
  std::optional<Model> before_;  // The first that can run.
  std::optional<check::Verifier> verifier_;
  std::set<std::string> rounds_;
  std::string batch_verdict_;
};

}  // namespace

FixResult fix_model(const Model& model, const FixOptions& options) {
  return Fixer(model, options).run();
}

}  // namespace onnxrun
