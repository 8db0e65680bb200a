#include "check/peer/trials.h"

#include <algorithm>

#include "check/clock.h"
#include "io/formats.h"
#include "runtime/core/message.h"

namespace onnxrun::check {

bool Trial::is_gross() const {
  return std::ranges::any_of(followed.result.values, [&](const Divergence& value) {
    return value.is_beyond_allowed() && !followed.could_be_amplified(value);
  });
}

Trials::Trials(const Model& model, Peer peer, const NamedValues& given, const DiffOptions& options)
    : options_(options),
      side_{model, options.session, options.should_stop},
      session_(side_.session()),
      inputs_(side_.adapted(given)),
      parts_(model, inputs_),
      peer_(std::move(peer)) {
  require(options.session.precision == Precision::Declared,
          "a peer runs a model in its declared types, so the precision cannot be float64");
  const auto observe = [&](const NodeEvent& event) {
    for (const NodeEvent::Output& output : event.outputs) {
      if (event.depth > 0 || !output.value->is_tensor() || parts_.is_constant(output.name))
        continue;
      tensors_.emplace(output.name);
      tensor_bytes_ += output.value->tensor().byte_size();
    }
  };
  constexpr double kSlowest = 50;
  const double start = now();
  const NamedValues outputs =
      session_.run(inputs_, {.observer = observe, .should_stop = options.should_stop});
  const std::string problem = obstacle(peer_, model.outputs(), outputs);
  require(problem.empty(), problem);
  if (peer_.timeout == 0) peer_.timeout = std::max(kPeerPatience, kSlowest * (now() - start));
}

std::optional<Part> Trials::cut(const Places& places, const Names& exposed) const {
  const auto values_of = [&](const std::vector<std::string>& names) {
    return session_.run(inputs_, {.outputs = names, .should_stop = options_.should_stop});
  };
  if (places.empty()) return std::nullopt;
  Part part = parts_.cut(places, values_of, exposed);
  if (untransportable(part.model) || !obstacle(peer_, all_inputs(part.model), part.inputs).empty())
    return std::nullopt;
  // Tensors of numbers always pass, so most parts need no other run.
  std::vector<std::string> doubtful;
  for (const auto& [name, type] : part.model.outputs()) {
    if (type.kind != Type::Kind::Tensor || type.dtype == DType::String) doubtful.push_back(name);
  }
  if (!doubtful.empty() && !obstacle(peer_, part.model.outputs(), values_of(doubtful)).empty())
    return std::nullopt;
  return part;
}

std::optional<Part> Trials::cut(const Places& places) const { return cut(places, {}); }

std::optional<Part> Trials::exposed(const Places& places) const {
  constexpr uint64_t kMostBytes = 1 << 30;
  const uint64_t limit = options_.session.memory_limit;
  return tensor_bytes_ > (limit > 0 ? std::min(kMostBytes, limit / 4) : kMostBytes)
             ? std::nullopt
             : cut(places, tensors_);
}

Trial Trials::put(Part part) {
  ++runs_;
  if (options_.progress) {
    options_.progress(cat("run ", runs_, " of the peer, on ", part.places.size(), " of ",
                          parts_.nodes().size(), " nodes"));
  }
  PeerRun run;
  try {
    run = run_peer(peer_, part.model, part.inputs, options_.should_stop);
  } catch (const UnusablePeer& error) {
    if (runs_ == 1) throw;
    return {std::move(part), PeerOutcome::Refuses, error.what(), {}, {}, true};
  }
  runtime_ = run.runtime;
  Trial trial{std::move(part), run.failure.value_or(PeerOutcome::Agrees), run.message,
              std::move(run.outputs)};
  if (run.failure) return trial;
  DiffOptions drifting = options_;
  drifting.isolate = false;
  trial.followed = judge(trial.part, trial.outputs, drifting);
  if (const Divergence* first = trial.followed.result.first()) {
    trial.outcome = PeerOutcome::Differs;
    trial.message = cat(quote(first->value), ' ', first->type, ": ", first->message);
  }
  return trial;
}

Followed Trials::judge(const Part& part, const NamedValues& tensors,
                       const DiffOptions& options) const {
  return follow({part.model, options.session, options.should_stop}, part.inputs, Reference(tensors),
                options);
}

NamedValues Trials::answers(const Part& part) const {
  return Side{part.model, options_.session}.session().run(part.inputs,
                                                          {.should_stop = options_.should_stop});
}

}  // namespace onnxrun::check
