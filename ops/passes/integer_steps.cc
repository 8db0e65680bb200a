// Keeps values in bytes through the other operators between DequantizeLinear and QuantizeLinear: a
// function of one element becomes a table, and what only moves or picks elements does so on bytes.
#include <cstring>
#include <numeric>

#include "ops/passes/quantized_values.h"

namespace onnxrun::ops {
namespace {

class ByteKeeper {
 public:
  ByteKeeper(Editor& editor, const Quantized& result, Patch& patch)
      : editor_(editor), result_(result), patch_(patch) {}

  void rewrite() {
    // From the last node back to the first.
    std::vector<const BoundNode*> chain{result_.node};
    ValueId value = result_.node->subject();
    for (; maps_elements(editor_.private_producer(value)); value = chain.back()->subject())
      chain.push_back(editor_.private_producer(value));
    if (const auto x = bytes_behind(editor_, value)) return look_up(table_of(chain, *x), x->bytes);

    const BoundNode* source = editor_.private_producer(value);
    if (!source || chain.size() > 1 || source->result() != value ||
        std::ranges::count(source->outputs, kEmptySlot) + 1 < std::ssize(source->outputs))
      return;
    if (editor_.is(source, "Add") || editor_.is(source, "Mul")) return arithmetic(*source);
    if (editor_.has(*source, kMovesElements)) return move(*source);
    const Attribute* mapping = source->binding.attribute("coordinate_transformation_mode");
    const bool is_resize = editor_.is(source, "Resize") && mapping &&
                           mapping->get<std::string>() != "tf_crop_and_resize";
    if (is_resize || editor_.is(source, "MaxPool")) pick(*source);
  }

 private:
  bool maps_elements(const BoundNode* node) const {
    return node && editor_.has(*node, kMapsSubject) && node->binding.schema->pure &&
           editor_.dtype(node->subject()) == DType::Float32 &&
           std::ranges::all_of(node->inputs, [&](ValueId id) {
             return id == kEmptySlot || id == node->subject() || editor_.number(id);
           });
  }

  static Tensor all_bytes(DType dtype) {
    Tensor bytes = Tensor::uninitialized(dtype, {256});
    std::iota(static_cast<uint8_t*>(bytes.raw()), static_cast<uint8_t*>(bytes.raw()) + bytes.size(),
              0);
    return bytes;
  }

  // The nodes' own kernels make it.
  Tensor table_of(std::vector<const BoundNode*> chain, const Quantized& x) const {
    const RunOptions plain;
    Interpreter interpreter(editor_.context(), plain);
    Tensor table = all_bytes(editor_.dtype(x.bytes));
    for (chain.push_back(x.node); !chain.empty(); chain.pop_back()) {
      detail::Step step = make_step(*chain.back(), nullptr, editor_.context());
      for (detail::StepValue& argument : step.arguments) {
        if (argument.id == chain.back()->subject())
          argument.constant = std::make_shared<const PinnedWeight>(table);
      }
      table = interpreter.evaluate(step).front().tensor();
    }
    return table;
  }

  bool changes_nothing(const Tensor& table, ValueId bytes) const {
    return table.dtype() == editor_.dtype(bytes) &&
           std::memcmp(table.raw(), all_bytes(table.dtype()).raw(), table.byte_size()) == 0;
  }

  void look_up(const Tensor& table, ValueId bytes) {
    if (changes_nothing(table, bytes) && editor_.may_use("Identity")) {
      patch_.replace("Identity").set("input", bytes);
    } else {
      patch_.replace("LookUp").set("X", bytes).set_attribute("table", table);
    }
  }

  void arithmetic(const BoundNode& node) {
    const auto a = bytes_behind(editor_, node.input("A")),
               b = bytes_behind(editor_, node.input("B"));
    if (!a || !b) return;
    std::vector<float> scales;
    std::vector<int64_t> zeros;
    for (const Quantized& part : {*a, *b, result_}) {
      scales.push_back(static_cast<float>(editor_.number(part.scale).value()));
      zeros.push_back(static_cast<int64_t>(editor_.number(part.zero_point).value_or(0)));
    }
    Draft& step = patch_.replace("IntegerArithmetic").set("A", a->bytes).set("B", b->bytes);
    step.set_attribute("multiplies", node.is("Mul"))
        .set_attribute("scales", scales)
        .set_attribute("zero_points", zeros);
    step.node.origin = node.origin ? node.origin : std::make_shared<const Binding>(node.binding);
  }

  void move(const BoundNode& node) {
    const std::string& data = node.binding.schema->inputs.front().name;
    const Positions at = node.binding.input(data);
    const auto has_bytes = [&](ValueId id) { return bytes_behind(editor_, id).has_value(); };
    if (!std::ranges::all_of(std::span(node.inputs).subspan(at.first, at.count), has_bytes)) return;
    patch_.replace(node).map(data, [&](ValueId id) {
      const Quantized x = bytes_behind(editor_, id).value();
      const Tensor table = table_of({result_.node}, x);
      if (changes_nothing(table, x.bytes)) return x.bytes;
      const ValueId part = patch_.add_value(patch_.name_beside("part"), Type::tensor(table.dtype()),
                                            {editor_.shape(id)});
      patch_.before("LookUp").set("X", x.bytes).set_attribute("table", table).make({part});
      return part;
    });
  }

  // Resize rounds a blend of bytes, which is within a step if both sides have one scale.
  void pick(const BoundNode& node) {
    const auto x = bytes_behind(editor_, node.subject());
    if (x && changes_nothing(table_of({result_.node}, *x), x->bytes))
      patch_.replace(node).set("X", x->bytes);
  }

  Editor& editor_;
  const Quantized& result_;
  Patch& patch_;
};

// Shape has no need of the floats, and would keep them alive.
void measure_bytes(const Editor& editor, const BoundNode& node, Patch& patch) {
  if (const auto x = bytes_behind(editor, node.subject())) patch.node().set("data", x->bytes);
}

void keep_bytes(Editor& editor) {
  if (!runs_in_integers(editor)) return;
  editor.for_each_node([&](const BoundNode& node, Patch& patch) {
    if (editor.is(&node, "Shape")) return measure_bytes(editor, node, patch);
    const auto result =
        editor.is(&node, "QuantizeLinear") ? as_quantized(editor, &node) : std::nullopt;
    if (result && !result->axis) ByteKeeper(editor, *result, patch).rewrite();
  });
}

}  // namespace

void register_integer_steps(Registry& registry) { registry.table().passes.push_back(keep_bytes); }

}  // namespace onnxrun::ops
