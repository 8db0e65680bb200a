// Makes one Chain of elementwise nodes that each read the one before, so that the data takes one
// pass.
#include <algorithm>

#include "ops/elementwise/chain.h"
#include "ops/passes/row_calls.h"

namespace onnxrun::ops {
namespace {

struct Links {
  ValueId x;
  std::vector<ValueId> operands{};
  std::vector<std::string> operators{};
  std::vector<float> alphas{}, betas{};
};

// Whether an operand has the lengths of `x` along some consecutive axes, and 1 along the others.
bool suits_chain(const Lengths& operand, const Lengths& x) {
  // Shorter runs are better left to the operator's own kernel.
  constexpr int64_t kShortestRun = 16;
  if (operand.size() > x.size()) return false;
  const auto is_spread = [](const Length& length) { return length != 1; };
  const auto last = std::find_if(operand.rbegin(), operand.rend(), is_spread);
  if (last == operand.rend() || operand == x) return true;
  const auto first = std::ranges::find_if(operand, is_spread);
  const auto in_x = x.end() - (operand.end() - first), end_in_x = in_x + (last.base() - first);
  const Length run =
      product(end_in_x == x.end() ? std::span(in_x, end_in_x) : std::span(end_in_x, x.end()));
  return std::equal(first, last.base(), in_x) &&
         run.number().value_or(kShortestRun) >= kShortestRun;
}

class Linker {
 public:
  explicit Linker(const Editor& editor) : editor_(editor) {}

  // Adds a node that reads `value`, which is the chain's result so far.
  bool append(Links& links, const BoundNode& node, ValueId value) const {
    if (node.binding.opset < 7 || editor_.dtype(value) != DType::Float32) return false;
    std::optional<RowCall> call = as_row_call(editor_, node);
    if (is_arithmetic(node)) {
      const bool is_left = node.input("A") != value;
      const ValueId other = node.input(is_left ? "A" : "B");
      const std::optional<Lengths>&shape = editor_.shape(other), &own = editor_.shape(value);
      if (editor_.dtype(other) != DType::Float32 || !shape || !own || !suits_chain(*shape, *own))
        return false;
      links.operands.push_back(other);
      call = {node.binding.node.op_type, is_left ? 1.0F : 0.0F};
    }
    if (!call) return false;
    links.operators.push_back(call->op_type);
    links.alphas.push_back(call->alpha);
    links.betas.push_back(call->beta);
    return true;
  }

  // The inputs through which a chain could run.
  std::vector<ValueId> entries(const BoundNode& node) const {
    if (is_arithmetic(node)) return {node.input("A"), node.input("B")};
    return as_row_call(editor_, node) ? std::vector{node.subject()} : std::vector<ValueId>();
  }

  std::optional<Links> ending_in(const BoundNode& node) const {
    if (editor_.is(&node, "Chain")) {
      const Positions at = node.binding.input("operands");
      const auto operands = std::span(node.inputs).subspan(at.first, at.count);
      return Links{node.subject(),
                   {operands.begin(), operands.end()},
                   node.binding.attribute("operators")->get<std::vector<std::string>>(),
                   node.binding.attribute("alphas")->get<std::vector<float>>(),
                   node.binding.attribute("betas")->get<std::vector<float>>()};
    }
    for (const ValueId x : entries(node)) {
      if (Links links{x}; append(links, node, x)) return links;
    }
    return std::nullopt;
  }

  // A chain is copied for each link that it gains, and its operands all live until it runs.
  bool is_too_long(const Links& links) const {
    constexpr int64_t kMostLinks = 16, kMostComputed = 3;
    const auto is_computed = [&](ValueId id) { return id != links.x && !editor_.constant(id); };
    return std::ssize(links.operators) > kMostLinks ||
           std::ranges::count_if(links.operands, is_computed) > kMostComputed;
  }

 private:
  bool is_arithmetic(const BoundNode& node) const {
    const std::string& op_type = node.binding.node.op_type;
    return arithmetic_named(op_type) && editor_.is(&node, op_type);
  }

  const Editor& editor_;
};

void link_chains(Editor& editor) {
  if (editor.options().device != "cpu" || editor.options().precision == Precision::Float64) return;
  const Linker linker(editor);
  editor.for_each_node([&](const BoundNode& node, Patch& patch) {
    for (const ValueId value : linker.entries(node)) {
      const BoundNode* before = editor.private_producer(value);
      std::optional<Links> links = before ? linker.ending_in(*before) : std::nullopt;
      if (!links || !linker.append(*links, node, value) || linker.is_too_long(*links)) continue;
      Draft& chain = patch.replace("Chain").set("X", links->x);
      for (const ValueId operand : links->operands) chain.set("operands", operand);
      chain.set_attribute("operators", links->operators)
          .set_attribute("alphas", links->alphas)
          .set_attribute("betas", links->betas);
      return;
    }
  });
}

}  // namespace

void register_elementwise_chains(Registry& registry) {
  registry.table().passes.push_back(link_chains);
}

}  // namespace onnxrun::ops
