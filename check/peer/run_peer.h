// One run of another runtime.
#pragma once

#include <optional>
#include <span>

#include "check/peer/workspace.h"
#include "onnxrun/peer.h"
#include "onnxrun/session.h"

namespace onnxrun::check {

/// The seconds that a peer is given at least, unless the user says otherwise.
inline constexpr double kPeerPatience = 60;

struct PeerRun {
  /// That it refuses, crashes or hangs. Otherwise there is a value for each output.
  std::optional<PeerOutcome> failure{};
  std::string runtime{}, message{};
  NamedValues outputs{};
};

/// The first input or output whose element type an .npz cannot hold, or null.
const ValueInfo* untransportable(const Model& model);

/// Why the first of these values that cannot go to or from the peer cannot, or "". Any that is not
/// among `values` is taken to be fit.
std::string obstacle(const Peer& peer, std::span<const ValueInfo> declared,
                     const NamedValues& values);

/// Throws an UnusablePeer, or an Error if the model cannot be put to it.
PeerRun run_peer(const Peer& peer, const Model& model, const NamedValues& inputs,
                 const std::function<bool()>& should_stop);

}  // namespace onnxrun::check
