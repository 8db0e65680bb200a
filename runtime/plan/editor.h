// What a pass sees of a model: who makes and who reads each value, and what is proved of it.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/analyze/analysis.h"
#include "runtime/bind/registry_table.h"
#include "runtime/plan/patch.h"

namespace onnxrun {

/// A pass patches only the node that it is visiting. It fuses a chain by making the last node
/// compute the whole; the others, now unread, are dropped.
class Editor {
 public:
  explicit Editor(StepContext& context) : context_(context) {}

  /// Visits each node in order, subgraphs first, and applies the patch unless it is empty.
  void for_each_node(FunctionRef<void(const BoundNode&, Patch&)> visit);
  /// From here on there are facts. It assumes only what a session checks of its inputs.
  void analyze() { analysis_.emplace(context_, Analysis::as_checked, false); }

  StepContext& context() const { return context_; }
  const SessionOptions& options() const { return context_.options; }
  const BoundValue& value(ValueId id) const { return context_.model.values[id]; }
  DType dtype(ValueId id) const {
    return id == kEmptySlot ? DType::Undefined : value(id).type.dtype;
  }
  const std::optional<Lengths>& shape(ValueId id) const { return analysis_.value()[id].shape; }
  /// A small value that the analysis has proved to be the same in every run, or null.
  const Tensor* proved(ValueId id) const {
    return analysis_ ? (*analysis_)[id].constant() : nullptr;
  }
  std::optional<int64_t> rank(ValueId id) const;
  /// Nothing unless the value is a constant tensor.
  Weight constant(ValueId id) const;
  /// The number in a constant of one element, whatever its rank.
  std::optional<double> number(ValueId id) const;
  /// An attribute or a constant input, as the node's version has it.
  std::optional<Tensor> operand(const BoundNode& node, std::string_view name) const;

  /// Whether it is this operator, of the default or the internal domain, with our own kernel.
  bool is(const BoundNode* node, std::string_view op_type) const;
  bool has(const BoundNode& node, uint32_t traits) const;
  /// Whether a standard operator still has our own kernel, so that a pass may bring it in.
  bool may_use(const std::string& op_type) const;
  /// The earlier node of this graph that makes a value, or null.
  const BoundNode* producer(ValueId id) const;
  /// A graph's outputs count as read.
  int reader_count(ValueId id) const { return id == kEmptySlot ? 0 : uses_[id].readers; }
  /// The producer, if the value has just one reader.
  const BoundNode* private_producer(ValueId id) const {
    return reader_count(id) == 1 ? producer(id) : nullptr;
  }
  /// Whether the visited node is in a branch, which may never run.
  bool is_in_branch() const { return branches_ > 0; }

  void set_constant(ValueId id, Weight weight);
  /// Takes a constant's bytes out of the context's spare ones, until nothing reads it any more.
  void charge(ValueId id);

 private:
  struct Use {
    int readers = 0;
    const BoundNode* producer = nullptr;
    const BoundGraph* graph = nullptr;  // The producer's.
  };

  void count_all(const BoundGraph& graph);
  void edit(BoundGraph& graph, FunctionRef<void(const BoundNode&, Patch&)> visit);
  void append(BoundNode node, std::deque<BoundNode>& done);
  void release(std::vector<ValueId> values);

  StepContext& context_;
  std::optional<Analysis> analysis_;
  std::vector<Use> uses_;
  std::unordered_map<ValueId, uint64_t> paid_;
  const BoundGraph* current_ = nullptr;
  int branches_ = 0;
};

}  // namespace onnxrun
