// Keeps images channels-last from one convolution to the next, as the fast kernels take them.
//
// A node that can run so is replaced by a copy that makes a channels-last twin of its result, and
// by a transpose of that twin back into the result. Later nodes read the twin if they can, so only
// the transposes at the borders are still read, and the rest are dropped as dead. Graph outputs and
// subgraphs read the original value, and so stay right.
#include <algorithm>
#include <map>

#include "ops/nn/window.h"
#include "ops/passes/channel_affine.h"
#include "ops/passes/layout_roles.h"
#include "ops/passes/twin_names.h"
#include "ops/support/operands.h"

namespace onnxrun::ops {
namespace {

using Role = LayoutRole;

constexpr std::string_view kTwinRemark =
    "optimisation has moved the channels of these shapes and axes to the end";

// Where each of a value's axes is in its twin. As a `perm`, it turns the twin into the value.
Shape places_in_twin(int64_t rank) {
  Shape places = all_axes(rank);
  if (rank > 2) std::rotate(places.begin() + 1, places.end() - 1, places.end());
  return places;
}

// Nothing if one is out of range: the node then stays, and says so itself.
std::optional<Shape> axes_in_twin(std::optional<Shape> axes, int64_t rank) {
  if (!axes || axes->empty()) return std::nullopt;
  for (int64_t& axis : *axes) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    axis = places_in_twin(rank)[(axis + rank) % rank];
  }
  return axes;
}

struct Twins {
  std::unordered_map<ValueId, ValueId> of_values;
  // A constant has one for each rank that it is broadcast to, in whichever graph.
  std::map<std::pair<ValueId, int64_t>, ValueId> of_constants;
};

// Rewrites one node. Each role either leaves the patch empty, or finishes it.
class Rewriter {
 public:
  Rewriter(Editor& editor, const BoundNode& node, Patch& patch, Twins& twins)
      : editor_(editor),
        node_(node),
        patch_(patch),
        twins_(twins),
        rank_(editor.rank(node.result()).value_or(0)) {}

  void rewrite(Role role, bool is_convolved) {
    if (role == Role::Convolution) return convolution();
    if (role == Role::Broadcasting) return broadcasting(is_convolved);
    if (role == Role::AlongAxis) return is_convolved ? along_axis() : void();
    if (role == Role::Shuffle) return shuffle();
    const ValueId subject = node_.subject();
    if (role == Role::Transpose && is_convolved && makes_channels_first(&node_))
      twins_.of_values[node_.result()] = subject;
    if (!twin_of(subject) || !editor_.rank(subject)) return;
    rank_ = editor_.rank(subject).value();
    switch (role) {
      case Role::Pool:
        return node_.output("Indices") == kEmptySlot ? twin_operator(on_twin()) : void();
      case Role::Reduction: return reduction();
      case Role::Reshape: return twin_operator(on_twin());
      case Role::Transpose: return transpose();
      case Role::Shape: return editor_.may_use("Gather") ? shape() : void();
      case Role::Unary: return is_convolved || is_only_reader(subject) ? emit(on_twin()) : void();
      case Role::Resize: return is_convolved ? twin_operator(on_twin()) : void();
      case Role::Normalization: return is_convolved ? normalization() : void();
      default: return is_convolved ? along_axes() : void();
    }
  }

 private:
  void convolution() {
    const ValueId x = node_.subject();
    if (rank_ < 3 || rank_ > 5 || editor_.options().precision == Precision::Float64 ||
        editor_.dtype(x) == DType::Float64)
      return;
    const ValueId twin = twins_.of_values[x] = twin_or_transposed(x);
    twin_operator(patch_.node().set("X", twin));
  }

  void broadcasting(bool is_convolved) {
    bool has_twin = false, saves_a_transpose = false;
    for (const ValueId input : node_.inputs) {
      const bool is_twinned = twin_of(input) && editor_.rank(input) == rank_;
      if (!is_twinned && !(editor_.constant(input) && editor_.rank(input) <= rank_)) return;
      has_twin = has_twin || is_twinned;
      saves_a_transpose = saves_a_transpose || (is_twinned && is_only_reader(input));
    }
    if (!has_twin || !(is_convolved || saves_a_transpose)) return;
    for (const Slot& slot : node_.binding.schema->inputs) {
      patch_.node().map(slot.name, [&](ValueId input) {
        return editor_.constant(input) ? permuted_constant(input) : twin_of(input).value();
      });
    }
    emit(patch_.node());
  }

  // As a depthwise convolution of one tap, into which an activation can then be fused.
  void normalization() {
    const std::optional<ChannelAffine> affine = as_batch_normalization(editor_, node_);
    if (!affine || editor_.shape(node_.subject()).value()[1] != affine->scale.size()) return;
    Shape shape(rank_, 1);
    shape.front() = std::ssize(affine->scale);
    emit(patch_.replace("ChannelsLastConv")
             .set("X", twin_of(node_.subject()).value())
             .set("W",
                  patch_.add_constant("scale", Tensor::of(shape, affine->scale).to(DType::Float32)))
             .set("B", patch_.add_constant("shift", Tensor::of(affine->shift).to(DType::Float32)))
             .set_attribute("group", shape.front()));
  }

  // Concat's inputs all have one rank, so one twin among them is enough.
  void along_axis() {
    const std::string_view data = node_.binding.schema->inputs.front().name;
    const Positions at = node_.binding.input(data);
    const auto inputs = std::span(node_.inputs).subspan(at.first, at.count);
    const auto axis = axes_in_twin(list("axis"), rank_);
    if (!axis ||
        std::ranges::none_of(inputs, [&](ValueId input) { return twin_of(input).has_value(); }) ||
        std::ranges::any_of(inputs, [&](ValueId input) { return editor_.rank(input) != rank_; }))
      return;
    emit(patch_.node()
             .map(data, [&](ValueId input) { return twin_or_transposed(input); })
             .set_attribute("axis", axis->front()));
  }

  void along_axes() {
    if (const auto axes = axes_in_twin(list("axes"), rank_))
      return emit(on_twin().set_list("axes", *axes));
    std::optional<Shape> pads = list("pads");
    if (node_.input("axes") != kEmptySlot || !pads || std::ssize(*pads) != 2 * rank_) return;
    for (const auto side : {pads->begin(), pads->begin() + rank_})
      std::rotate(side + 1, side + 2, side + rank_);
    emit(on_twin().set_list("pads", *pads));
  }

  void reduction() {
    const std::optional<Shape> axes = axes_in_twin(list("axes"), rank_);
    if (!axes) return;
    const auto reduces = [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; };
    const Shape all = all_axes(rank_);
    if (node_.binding.attribute("keepdims")->get<int64_t>() != 0)
      return emit(on_twin().set_list("axes", *axes));
    // Without the channels, or without the spatial axes, the two layouts are one.
    if (reduces(rank_ - 1) || std::all_of(all.begin() + 1, all.end() - 1, reduces))
      on_twin().set_list("axes", *axes);
  }

  // Models from TensorFlow ask for channels last themselves, and this transpose then moves nothing.
  void transpose() {
    const std::optional<Shape> order = list("perm");
    if (order && std::ranges::is_permutation(*order, all_axes(rank_)))
      on_twin().set_list("perm", axes_in_twin(order, rank_).value());
  }

  void shuffle() {
    const auto [images, groups, channels] = as_channel_shuffle(editor_, node_).value();
    const std::optional<ValueId> twin = twin_of(images);
    if (!twin || !editor_.may_use("Shape")) return;
    const Type type = editor_.value(images).type;
    const ValueId parted = patch_.add_value(patch_.name_beside("parted"), type),
                  swapped = patch_.add_value(patch_.name_beside("swapped"), type),
                  lengths =
                      patch_.add_value(patch_.name_beside("lengths"), Type::tensor(DType::Int64));
    patch_.before("Shape").set("data", *twin).make({lengths});
    patch_.before("Reshape")
        .set("data", *twin)
        .set_list("shape", {-1, groups, channels / groups})
        .make({parted});
    patch_.before("Transpose").set("data", parted).set_list("perm", {0, 2, 1}).make({swapped});
    emit(patch_.replace("Reshape")
             .set("data", swapped)
             .set("shape", lengths)
             .set_attribute("allowzero", 1));
  }

  void shape() {
    const auto bound = [&](std::string_view name, int64_t fallback) {
      const Attribute* given = node_.binding.given_attribute(name);
      const int64_t axis = given ? given->get<int64_t>() : fallback;
      return std::clamp<int64_t>(axis < 0 ? axis + rank_ : axis, 0, rank_);
    };
    const Shape places = places_in_twin(rank_);
    const int64_t start = bound("start", 0), end = std::max(start, bound("end", rank_));
    const ValueId lengths = patch_.add_value(twin_name(node_.result()), Type::tensor(DType::Int64));
    patch_.before("Shape").set("data", twin_of(node_.subject()).value()).make({lengths});
    patch_.replace("Gather")
        .set("data", lengths)
        .set_list("indices", {places.begin() + start, places.begin() + end});
  }

  // A twin that another graph made is out of scope here.
  std::optional<ValueId> twin_of(ValueId value) const {
    const auto found = twins_.of_values.find(value);
    const bool is_here = found != twins_.of_values.end() && editor_.producer(found->second);
    return is_here ? std::optional(found->second) : std::nullopt;
  }

  bool makes_channels_first(const BoundNode* node) const {
    const Attribute* order =
        editor_.is(node, "Transpose") ? node->binding.attribute("perm") : nullptr;
    return order && rank_ > 2 && order->get<Shape>() == places_in_twin(rank_) &&
           editor_.rank(node->subject()) == rank_;
  }

  ValueId twin_or_transposed(ValueId value) {
    if (const std::optional<ValueId> twin = twin_of(value)) return *twin;
    const BoundNode* source = editor_.producer(value);
    if (makes_channels_first(source)) return source->subject();
    const ValueId twin = add_twin(value);
    patch_.before("ToChannelsLast").set("X", value).make({twin});
    return twin;
  }

  ValueId permuted_constant(ValueId value) {
    const Weight constant = editor_.constant(value);
    if (constant.size() == 1) return value;
    const auto [twin, is_new] = twins_.of_constants.try_emplace({value, rank_});
    if (!is_new) return twin->second;
    Shape shape = constant.shape();
    shape.insert(shape.begin(), rank_ - constant.rank(), 1);
    return twin->second = patch_.add_constant(twin_name(value),
                                              to_channels_last(constant.tensor().reshaped(shape)));
  }

  // Then running this node channels-last only moves a transpose, or removes one.
  bool is_only_reader(ValueId value) const { return editor_.reader_count(value) == 1; }

  std::string twin_name(ValueId value) const {
    return editor_.value(value).name + std::string(kTwinSuffix);
  }

  ValueId add_twin(ValueId value) {
    std::optional<Lengths> shape = editor_.shape(value);
    if (shape && shape->size() > 2)
      std::rotate(shape->begin() + 1, shape->begin() + 2, shape->end());
    return patch_.add_value(twin_name(value), Type(editor_.value(value).type), {shape});
  }

  std::optional<Shape> list(std::string_view name) const {
    const std::optional<Tensor> given = editor_.operand(node_, name);
    return given && given->rank() <= 1 ? std::optional(given->to_vector<int64_t>()) : std::nullopt;
  }

  Draft& on_twin() {
    Draft& draft = patch_.node().set(node_.binding.schema->inputs.front().name,
                                     twin_of(node_.subject()).value());
    draft.node.remark = kTwinRemark;
    return draft;
  }

  // These operators speak of their operands as if their channels were first.
  void twin_operator(Draft& draft) {
    emit(draft.as("ChannelsLast" + node_.binding.node.op_type), {node_.result()});
    draft.node.remark = {};
  }

  void emit(Draft& draft) { emit(draft, node_.outputs); }

  void emit(Draft& draft, const std::vector<ValueId>& results) {
    std::vector<ValueId> made;
    for (const ValueId result : results) {
      made.push_back(result == kEmptySlot ? kEmptySlot : add_twin(result));
      if (result == kEmptySlot) continue;
      twins_.of_values[result] = made.back();
      patch_.after("ToChannelsFirst").set("X", made.back()).make({result});
    }
    draft.make(made).node.remark = kTwinRemark;
  }

  Editor& editor_;
  const BoundNode& node_;
  Patch& patch_;
  Twins& twins_;
  int64_t rank_;
};

void keep_channels_last(Editor& editor) {
  if (editor.options().device != "cpu") return;
  const std::unordered_set<ValueId> convolved = find_convolved(editor);
  if (convolved.empty()) return;
  Twins twins;
  editor.for_each_node([&](const BoundNode& node, Patch& patch) {
    const Role role = role_of(editor, node);
    // A node whose inputs do not fit stays, and says so in the model's own terms.
    if (role == Role::None || node.result() == kEmptySlot || !editor.rank(node.result())) return;
    const auto is_convolved = [&](ValueId output) { return convolved.contains(output); };
    Rewriter(editor, node, patch, twins)
        .rewrite(role, std::ranges::any_of(node.outputs, is_convolved));
  });
}

}  // namespace

void register_channels_last(Registry& registry) {
  registry.table().passes.push_back(keep_channels_last);
}

}  // namespace onnxrun::ops
