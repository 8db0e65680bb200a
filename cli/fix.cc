#include "onnxrun/fix.h"

#include <filesystem>

#include "arguments.h"
#include "console.h"
#include "findings.h"
#include "onnxrun/resources.h"
#include "option_groups.h"
#include "wording.h"

namespace onnxrun::cli {
namespace {

Json to_json(const FixResult& result, const std::string& written) {
  Json changes = Json::array();
  for (const auto& [code, node, text] : result.changes)
    changes.push(Json::object({{"code", code}, {"node", node}, {"text", text}}));
  return Json::object({{"changes", changes},
                       {"remaining", findings_json(result.remaining)},
                       {"verified", result.verified},
                       {"verification", result.verification},
                       {"samples", result.samples},
                       {"difference", result.difference},
                       {"written", written.empty() ? Json() : Json(written)}});
}

void print_text(const FixResult& result, const std::string& written) {
  for (const Change& change : result.changes)
    print(cat(styled(Style::Good, cat("fixed[", change.code, "]:")), ' ', change.text));
  print_findings(result.remaining);
  if (result.changes.empty()) {
    print(result.remaining.empty() ? "there is nothing to repair" : "nothing could be repaired");
  } else {
    print(cat(result.verified ? "verified: " : "not verified: ", result.verification));
  }
  if (!written.empty()) print(cat("wrote ", printable(written)));
}

std::pair<DType, DType> parse_conversion(const std::string& text) {
  const size_t equals = text.find('=');
  const auto from = dtype_named(text.substr(0, equals)), to = dtype_named(text.substr(equals + 1));
  require(equals != std::string::npos && from && to, quote(text),
          " is not FROM=TO, such as float32=float16");
  return {*from, *to};
}

void declare_target(Arguments& arguments, FixOptions& options) {
  arguments.group("For a target");
  arguments.flag("--simplify", "Fold constants and shape arithmetic, and drop what does nothing",
                 options.simplify);
  arguments.option("--opset", "N", "Move to that opset, up or down", [&](const std::string& text) {
    options.opset = static_cast<int>(parse_integer(text, 1, INT32_MAX));
  });
  arguments.option("--ir-version", "N", "Move to that IR version", [&](const std::string& text) {
    options.ir_version = static_cast<int>(parse_integer(text, 1, INT32_MAX));
  });
  arguments.flag("--standard", "Replace com.microsoft operators by standard ones",
                 options.standard);
  arguments.repeated(
      "--dtype", "FROM=TO", "float32=float16, float64=float32, int64=int32, ...",
      [&](const std::string& text) { options.dtypes.push_back(parse_conversion(text)); });
  arguments.option(
      "--io", "keep|convert", "The inputs' and outputs' types; by default, kept only for halves",
      [&](const std::string& text) {
        options.io = parse_choice(text, {"keep", "convert"}) == 0 ? FixOptions::Io::Keep
                                                                  : FixOptions::Io::Convert;
      });
  arguments.option("--tolerance", "X", "The share of its scale by which these may move an output",
                   [&](const std::string& text) { options.tolerance = parse_amount(text); });
}

Exit fix(Arguments& arguments) {
  std::string path, destination;
  std::vector<std::string> sources;
  bool in_place = false, dry_run = false, no_verify = false;
  FixOptions options;
  model_argument(arguments, path);
  arguments.option("-o,--output", "PATH", "Where to write the repaired model", destination);
  arguments.flag("--in-place", "Write over MODEL", in_place);
  arguments.flag("--dry-run", "Show the changes, and write nothing", dry_run);
  arguments.repeated("--bind", "NODE:VALUE=SLOT", "Move one of a node's inputs to that slot",
                     options.bindings);
  arguments.flag("--resize-4d", "Wrap each Resize of rank below 4, for importers that need 4-D",
                 options.resize_4d);
  arguments.flag("--no-verify", "Do not run the model before and after", no_verify);
  declare_target(arguments, options);
  SeedFlags pinning(arguments, SeedFlags::Use::Pins);
  arguments.repeated("-i,--input", "NAME=SOURCE", "An input for the runs that verify the repair",
                     sources);
  LimitFlags limits(arguments);
  arguments.parse();
  require(int{in_place} + int{dry_run} + int{!destination.empty()} == 1,
          "give one of -o PATH, --in-place and --dry-run");
  require(options.io == FixOptions::Io::Usual || !options.dtypes.empty(),
          "--io applies to --dtype, which is not given");
  require(destination != "-" && destination != "/dev/stdout",
          "standard output is for the report; give -o a file");

  namespace fs = std::filesystem;
  std::error_code absent;
  const std::string source = path == "-" ? "/dev/stdin" : path;
  const bool is_pipe = fs::is_other(source, absent);
  const PipedModel loaded = is_pipe ? load_from_pipe(source) : PipedModel{load_model(path)};
  const Model& model = loaded.model;
  require(!in_place || (path != "-" && !is_pipe),
          "--in-place cannot write over a pipe; give -o a file");
  const fs::path existing = fs::canonical(destination, absent);
  require(existing.empty() || existing != fs::canonical(model.path(), absent), quote(destination),
          " is the model itself; to write over it, use --in-place");
  if (in_place) destination = model.path();
  const SeedOptions pins = pinning.options_for(model);
  options.shapes = pins.shapes;
  options.dims = pins.dims;
  options.session.seed = pins.seed;
  options.verify = !no_verify;
  options.inputs = announced(read_inputs(model, sources));
  options.session.memory_limit = limits.memory();
  options.should_stop = stop_after(limits.timeout());
  const FixResult result = limits.within("the repair", [&] { return fix_model(model, options); });

  if (result.changes.empty() && (in_place || !result.remaining.empty())) destination.clear();
  if (in_place && !destination.empty()) {
    save_in_place(result.model, destination);
  } else if (!destination.empty()) {
    const size_t lost = is_pipe ? save_with_comments(result.model, destination, loaded.text)
                                : save_with_comments(result.model, destination);
    if (lost > 0)
      note("a binary file has no place for the model's comments; an .onnxtxt would keep them");
  }
  if (arguments.json()) {
    print_json(to_json(result, destination));
  } else {
    print_text(result, destination);
  }
  return result.remaining.empty() ? Exit::Fine : Exit::Finding;
}

}  // namespace

const Command kFix{
    "fix", "Repair what check finds, rewrite a model for its target, and verify both",
    "onnx-run fix model.onnx -o fixed.onnx\n"
    "onnx-run fix model.onnx -o fixed.onnx --dim H=480 --dim W=640 --simplify\n"
    "onnx-run fix model.onnx -o fixed.onnx --standard --opset 13 --dtype float32=float16\n"
    "onnx-run fix model.onnx -o fixed.onnx --bind clip:limit=max",
    fix};

}  // namespace onnxrun::cli
