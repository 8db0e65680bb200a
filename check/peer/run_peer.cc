#include "check/peer/run_peer.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "io/elements.h"
#include "io/folder.h"
#include "io/formats.h"
#include "runtime/core/files.h"
#include "runtime/core/message.h"

namespace onnxrun {
namespace check {
namespace {

constexpr std::string_view kCommandPrefix = "cmd:";
constexpr auto kPythonPeers =
    std::to_array<std::string_view>({"onnxruntime", "openvino", "opencv"});
constexpr std::string_view kPythonScript =
#include "python_peer.inc"
    ;

std::string with_words(const std::string& what, const std::string& words) {
  return what.empty() || words.empty() ? what + words : cat(what, '\n', words);
}

[[noreturn]] void give_up_on(const std::string& what, const std::string& words = "") {
  std::string text = with_words(what, words);
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos;) text.insert(++at, "  ");
  throw UnusablePeer(text);
}

bool is_command(const Peer& peer) { return peer.name.starts_with(kCommandPrefix); }

// Our own script takes values by their places, since "x.1" could also be a part of "x".
std::string member_for(const Peer& peer, const std::string& name, size_t place) {
  return is_command(peer) ? name : cat(place);
}

std::vector<std::string> command_for(const Peer& peer, const Model& model,
                                     const Workspace& workspace) {
  if (!is_peer_name(peer.name))
    give_up_on(cat(quote(peer.name), " is not onnxruntime, openvino, opencv or cmd:PROGRAM"));
  if (is_command(peer)) {
    std::vector<std::string> words = split_words(peer.name.substr(kCommandPrefix.size()));
    if (words.empty()) give_up_on("there is no program after \"cmd:\"");
    return words;
  }
  std::vector<std::string> outputs;
  for (const ValueInfo& output : model.outputs()) outputs.push_back(output.name);
  write_file(workspace.path("outputs.json"), json_text(Tensor::of(outputs)));
  write_file(workspace.path("python_peer.py"), kPythonScript);
  return {peer.python, workspace.path("python_peer.py"), peer.name};
}

void write_inputs(const Peer& peer, const Model& model, const NamedValues& inputs,
                  const Workspace& workspace) {
  std::vector<std::string> names;
  std::vector<NamedValue> members;
  for (const auto& [name, type] : all_inputs(model)) {
    if (!inputs.contains(name) || inputs.at(name).is_none()) continue;
    members.push_back({member_for(peer, name, names.size()), inputs.at(name)});
    names.push_back(name);
  }
  write_file(workspace.path("inputs.npz"), kNpzFormat.write(members));
  if (!is_command(peer)) write_file(workspace.path("inputs.json"), json_text(Tensor::of(names)));
}

// OpenCV 4 has no array of fewer than two axes.
Value with_low_rank(const Value& value, const Type& declared) {
  if (!value.is_tensor() || !declared.shape || declared.shape->size() > 1) return value;
  const Tensor& tensor = value.tensor();
  const bool is_scalar = declared.shape->empty() && tensor.size() == 1;
  return tensor.reshaped(is_scalar ? Shape{} : Shape{tensor.size()});
}

NamedValues read_outputs(const Peer& peer, const Model& model, const std::string& path,
                         const std::string& words) {
  const std::string who = quote(peer.name);
  if (!path_exists(path))
    give_up_on(who + " exited with status 0, but wrote nothing to outputs.npz", words);
  std::vector<ValueInfo> members;
  for (const auto& [name, type] : model.outputs())
    members.push_back({member_for(peer, name, members.size()), type});
  std::vector<NamedValue> written;
  try {
    written = kNpzFormat.read({path, read_file(path)}, {.declared = members});
  } catch (const Error& error) {
    give_up_on(cat("cannot read the outputs.npz that ", who, " wrote: ", error.what()), words);
  }
  NamedValues outputs;
  for (size_t place = 0; place < members.size(); ++place) {
    const auto& [name, type] = model.outputs()[place];
    const auto found = std::ranges::find(written, members[place].name, &NamedValue::name);
    if (found != written.end()) {
      outputs[name] = peer.name == "opencv" ? with_low_rank(found->value, type) : found->value;
    } else if (type.kind == Type::Kind::Sequence ||
               (!is_command(peer) &&
                std::ranges::count(written, cat(place, ".empty"), &NamedValue::name) > 0)) {
      outputs[name] = Value::sequence({});
    } else if (type.kind == Type::Kind::Optional) {
      outputs[name] = Value();
    } else {
      give_up_on(cat(who, " wrote no ", quote(name), " to outputs.npz",
                     written.empty() ? "" : cat(", but ", quote(written.front().name)),
                     "; each output goes under its name"),
                 words);
    }
  }
  return outputs;
}

}  // namespace

const ValueInfo* untransportable(const Model& model) {
  for (const std::vector<ValueInfo>* values : {&model.inputs(), &model.outputs()}) {
    for (const ValueInfo& value : *values) {
      const Type* type = &value.type;
      while (type->element) type = type->element.get();
      const DType dtype = type->dtype;
      if (dtype == DType::BFloat16 || (is_float(dtype) && bits_of(dtype) < 16) ||
          (is_integer(dtype) && bits_of(dtype) < 8))
        return &value;
    }
  }
  return nullptr;
}

std::string obstacle(const Peer& peer, std::span<const ValueInfo> declared,
                     const NamedValues& values) {
  const auto ends_in_nul = [](const std::string& text) { return text.ends_with('\0'); };
  for (const auto& [name, type] : declared) {
    if (!values.contains(name)) continue;
    const Value& value = values.at(name);
    const auto because = [&](std::string_view what) {
      return cat(quote(name), what, ", which an .npz cannot carry to or from a peer");
    };
    const std::vector<NamedValue> parts = flatten(std::array{NamedValue{name, value}});
    if (is_command(peer) && type.kind == Type::Kind::Optional && !value.is_none() && parts.empty())
      return because(" is an optional that holds an empty sequence");
    for (const NamedValue& part : parts) {
      const Tensor& tensor = part.value.tensor();
      if (tensor.dtype() == DType::String &&
          std::ranges::any_of(tensor.values<std::string>(), ends_in_nul))
        return because(" has a string that ends in NUL");
      if (is_command(peer) && part.name != name &&
          std::ranges::count(declared, part.name, &ValueInfo::name) > 0)
        return because(cat(" has a part with the name of another value, ", quote(part.name)));
    }
  }
  return "";
}

PeerRun run_peer(const Peer& peer, const Model& model, const NamedValues& inputs,
                 const std::function<bool()>& should_stop) {
  require(peer.timeout >= 0, "a peer's timeout cannot be ", peer.timeout);
  if (const ValueInfo* value = untransportable(model)) {
    fail(quote(value->name), " is ", value->type,
         ", which an .npz cannot carry to or from a peer; add a Cast");
  }
  const std::string problem = obstacle(peer, all_inputs(model), inputs);
  require(problem.empty(), problem);
  Workspace workspace;
  std::vector<std::string> command = command_for(peer, model, workspace);
  for (const char* name : {"model.onnx", "inputs.npz", "outputs.npz"})
    command.push_back(workspace.path(name));
  model.save(workspace.path("model.onnx"));
  write_inputs(peer, model, inputs, workspace);

  const double timeout = peer.timeout > 0 ? peer.timeout : kPeerPatience;
  const Workspace::Ending ending = workspace.run(command, timeout, should_stop);
  const std::string limit = cat("timeout of ", rounded_text(timeout, 3), " s");
  PeerRun run{.runtime = printable(peer.name)};
  if (!is_command(peer)) {
    if (!path_exists(workspace.path("version"))) {
      give_up_on(ending.is_late ? cat(peer.name, " did not start within the ", limit)
                                : cat(peer.name, " is not installed for ", quote(peer.python),
                                      "; install it there, or name another Python"),
                 ending.words);
    }
    run.runtime += ' ' + printable(read_file(workspace.path("version")));
  }
  // A shell that wraps the program says in these ways that it is missing, or was killed.
  constexpr int kNotExecutable = 126, kNotFound = 127, kKilled = 128;
  if (ending.status == kNotExecutable || ending.status == kNotFound)
    give_up_on(cat(quote(peer.name), " could not start its runtime"), ending.words);
  const int signal = ending.status > kKilled && ending.status <= kKilled + SIGSYS
                         ? ending.status - kKilled
                         : ending.signal;
  if (ending.is_late) {
    run.failure = PeerOutcome::Hangs;
    run.message = with_words("no answer within the " + limit, ending.words);
  } else if (signal != 0) {
    run.failure = PeerOutcome::Crashes;
    run.message =
        with_words(cat("killed by signal ", signal, " (", strsignal(signal), ')'), ending.words);
  } else if (ending.status != 0) {
    run.failure = PeerOutcome::Refuses;
    run.message = ending.words.empty() ? cat("exit status ", ending.status, ", with no message")
                                       : ending.words;
  } else {
    run.outputs = read_outputs(peer, model, workspace.path("outputs.npz"), ending.words);
  }
  return run;
}

}  // namespace check

bool is_peer_name(std::string_view name) {
  return name.starts_with(check::kCommandPrefix) ||
         std::ranges::count(check::kPythonPeers, name) > 0;
}

std::string_view to_string(PeerOutcome outcome) {
  constexpr std::array kNames{"agrees", "differs", "refuses", "crashes", "hangs"};
  return kNames.at(static_cast<size_t>(outcome));
}

}  // namespace onnxrun
