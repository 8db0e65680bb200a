// Makes one integer step of each way to write a quantised product or convolution: between
// DequantizeLinear and QuantizeLinear, as a QLinear operator, or as integers that are then scaled.
// The step starts from the product, and takes in the nodes that follow, one at a time.
#include <algorithm>
#include <functional>
#include <numeric>

#include "ops/passes/quantized_values.h"
#include "ops/support/strided.h"

namespace onnxrun::ops {
namespace {

constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

// The axis of the weights along which the columns of a result lie.
int64_t column_axis(bool is_convolution, bool is_transposed) {
  return is_convolution == is_transposed ? 1 : 0;
}

struct Factors {
  int64_t axis() const { return column_axis(is_convolution, is_transposed); }

  ValueId x, x_zero, w, w_zero;
  bool is_convolution, is_transposed = false;
};

class ProductFuser {
 public:
  ProductFuser(const Editor& editor, const BoundNode& node, Patch& patch)
      : editor_(editor), node_(node), patch_(patch) {}

  void fuse() {
    if (node_.result() == kEmptySlot) return;
    if (is("Conv") || is("MatMul") || is("Gemm")) return of_reals();
    if (is("ConvTranspose") && node_.binding.attribute("group")->get<int64_t>() == 1)
      return of_reals();
    if (is("AveragePool") || is("GlobalAveragePool")) return of_means();
    if (is("ConvInteger")) return void(start(named("x", "w", true)));
    if (is("MatMulInteger"))
      return void(start({node_.input("A"), node_.input("a_zero_point"), node_.input("B"),
                         node_.input("b_zero_point"), false}));
    if (is("QLinearConv")) return of_linear("x", "w", true);
    if (is("QLinearMatMul")) return of_linear("a", "b", false);
    if ((is("Add") || is("Mul")) && node_.binding.schema->since_version >= 7) {
      if (!take_in(node_.input("A"), node_.input("B"))) take_in(node_.input("B"), node_.input("A"));
      return;
    }
    take_in_end();
  }

 private:
  bool is(std::string_view op_type) const { return editor_.is(&node_, op_type); }

  Factors named(const std::string& x, const std::string& w, bool is_convolution) const {
    return {node_.input(x), node_.input(x + "_zero_point"), node_.input(w),
            node_.input(w + "_zero_point"), is_convolution};
  }

  // Whether it is absent, or has one value, or else one for each column of constant weights.
  bool is_by_column(ValueId id, const Factors& factors, bool may_be_single = true) const {
    if (id == kEmptySlot) return true;
    const std::optional<Lengths>& shape = editor_.shape(id);
    if (!shape || shape->size() > 1) return false;
    const Weight w = editor_.constant(factors.w);
    return (may_be_single && product(*shape) == 1) ||
           (w && w.rank() > 1 && *shape == Lengths{w.shape()[factors.axis()]});
  }

  Draft* start(const Factors& factors) {
    const Weight w = editor_.constant(factors.w);
    const std::optional<Lengths>& x_zero = editor_.shape(factors.x_zero);
    const bool suits = factors.is_convolution ? w && (w.rank() == 3 || w.rank() == 4)
                       : w                    ? w.rank() == 2
                                              : editor_.rank(factors.w) >= 2;
    if (!suits || (w && w.size() == 0) || !is_bytes(editor_.dtype(factors.x)) ||
        !is_bytes(editor_.dtype(factors.w)) ||
        (factors.x_zero != kEmptySlot && (!x_zero || product(*x_zero) != 1)) ||
        (factors.w_zero != kEmptySlot && !editor_.constant(factors.w_zero)) ||
        !is_by_column(factors.w_zero, factors))
      return nullptr;
    Draft& step = patch_.replace(factors.is_convolution ? "IntegerConv" : "IntegerDense");
    step.set("X", factors.x)
        .set("W", factors.w)
        .set("x_zero_point", factors.x_zero)
        .set("w_zero_point", factors.w_zero);
    if (factors.is_transposed) step.set_attribute("transB", 1);
    for (const auto& [name, value] :
         factors.is_convolution ? node_.binding.node.attributes : Attributes())
      step.set_attribute(name, value);
    return &step;
  }

  ValueId joint_scale(ValueId x_scale, ValueId w_scale) {
    Tensor scales = editor_.constant(w_scale).tensor().clone();
    for (float& scale : scales.values<float>())
      scale *= static_cast<float>(editor_.number(x_scale).value());
    return patch_.add_constant(patch_.name_beside("scale"), scales);
  }

  // The floats as written would not wrap.
  bool has_room_in_int32(const Quantized& w, bool is_convolution) const {
    const std::optional<Lengths>& shape = editor_.shape(is_convolution ? w.bytes : node_.subject());
    const Weight constant = editor_.constant(w.bytes);
    if (!is_convolution && constant && constant.rank() == 2 &&
        std::ranges::max(constant.shape()) <= kMostTerms)
      return true;
    if (!shape || shape->empty()) return false;
    if (!is_convolution) return Length(kMostTerms).is_at_least(shape->back());
    return shape->size() > 2 &&
           Length(kMostTerms)
               .is_at_least((*shape)[is("Conv") ? 1 : 0] * product(std::span(*shape).subspan(2)));
  }

  void of_reals() {
    const bool is_convolution = is("Conv") || is("ConvTranspose"), is_gemm = is("Gemm");
    const auto attribute = [&](const char* name) {
      return as_weight(*node_.binding.attribute(name)).tensor().item<double>();
    };
    if (is_gemm && (node_.binding.schema->since_version < 7 || attribute("transA") != 0 ||
                    attribute("alpha") != 1 || attribute("beta") != 1 ||
                    editor_.rank(node_.input("A")) != 2 || editor_.rank(node_.input("B")) != 2))
      return;
    const BoundNode* source = editor_.producer(node_.input(is_convolution ? "W" : "B"));
    const auto x = bytes_behind(editor_, node_.subject()), w = as_quantized(editor_, source);
    if (!x || !w || !has_room_in_int32(*w, is_convolution)) return;
    const Factors factors{x->bytes,       x->zero_point,
                          w->bytes,       w->zero_point,
                          is_convolution, is_gemm ? attribute("transB") != 0 : is("ConvTranspose")};
    const ValueId bias = is_convolution ? node_.input("B") : node_.input("C");
    if ((w->axis && *w->axis != factors.axis()) || !is_by_column(w->scale, factors) ||
        !is_by_column(bias, factors, false) ||
        (bias != kEmptySlot && editor_.dtype(bias) != DType::Float32))
      return;
    if (Draft* step = start(factors))
      step->set("scale", joint_scale(x->scale, w->scale)).set("bias", bias);
  }

  // Means that all have one divisor are a depthwise convolution by ones.
  void of_means() {
    constexpr int64_t kMostWeights = 1 << 18;
    const auto x = bytes_behind(editor_, node_.subject());
    const std::optional<Lengths>& images = editor_.shape(node_.subject());
    if (!x || !images || images->size() < 3 || !editor_.shape(node_.result()) || !has_one_divisor())
      return;
    Shape shape{(*images)[1].number().value_or(0), 1};
    if (const Attribute* taps = node_.binding.attribute("kernel_shape")) {
      std::ranges::copy(taps->get<Shape>(), std::back_inserter(shape));
    } else {
      for (const Length& length : std::span(*images).subspan(2))
        shape.push_back(length.number().value_or(0));
    }
    const double count = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
    if (shape.size() > 4 || std::ranges::min(shape) < 1 || count > kMostWeights) return;
    const Tensor ones = broadcast_to(Tensor::scalar<int8_t>(1), shape);
    const double scale =
        editor_.number(x->scale).value() * static_cast<double>(shape.front()) / count;
    Draft& step =
        patch_.replace("IntegerConv").set("X", x->bytes).set("x_zero_point", x->zero_point);
    step.set("W", patch_.add_constant(patch_.name_beside("ones"), ones))
        .set("scale", patch_.add_constant(patch_.name_beside("scale"),
                                          Tensor::scalar(static_cast<float>(scale))))
        .set_attribute("group", shape.front());
    for (const char* name : {"auto_pad", "dilations", "pads", "strides"}) {
      if (const Attribute* given = node_.binding.given_attribute(name))
        step.set_attribute(name, *given);
    }
  }

  bool has_one_divisor() const {
    const auto is_set = [&](const char* name) {
      const std::optional<Tensor> given = editor_.operand(node_, name);
      return given && std::ranges::any_of(given->to_vector<int64_t>(), std::identity());
    };
    const Attribute* automatic = node_.binding.attribute("auto_pad");
    const bool is_padded =
        is_set("pads") || (automatic && automatic->get<std::string>().starts_with("SAME"));
    return !is_set("ceil_mode") && (!is_padded || is_set("count_include_pad"));
  }

  void of_linear(const std::string& x, const std::string& w, bool is_convolution) {
    const Factors factors = named(x, w, is_convolution);
    const ValueId x_scale = node_.input(x + "_scale"), w_scale = node_.input(w + "_scale"),
                  y_scale = node_.input("y_scale");
    const ValueId offsets = is_convolution ? node_.input("B") : kEmptySlot;
    if (!editor_.number(x_scale) || !(editor_.number(y_scale) > 0.0) ||
        !editor_.constant(w_scale) || editor_.dtype(w_scale) != DType::Float32 ||
        !is_bytes(editor_.dtype(node_.result())) || !is_by_column(w_scale, factors) ||
        !is_by_column(offsets, factors, false))
      return;
    if (Draft* step = start(factors)) {
      step->set("scale", joint_scale(x_scale, w_scale)).set("offsets", offsets);
      step->set("y_scale", y_scale).set("y_zero_point", node_.input("y_zero_point"));
    }
  }

  // The step that makes a value of this type, which only this node reads, and has not got these.
  const BoundNode* open_step(ValueId value, DType dtype,
                             std::initializer_list<const char*> unset) const {
    const BoundNode* step = editor_.private_producer(value);
    const auto has = [&](const char* name) {
      return step->input(name) != kEmptySlot || step->binding.given_attribute(name);
    };
    return (editor_.is(step, "IntegerDense") || editor_.is(step, "IntegerConv")) &&
                   editor_.dtype(value) == dtype && std::ranges::none_of(unset, has)
               ? step
               : nullptr;
  }

  // Whether an operand broadcasts along nothing but the step's columns, and adds no axis.
  bool fits_columns(const BoundNode& step, ValueId operand) const {
    const std::optional<Lengths>& shape = editor_.shape(operand);
    const Weight w = editor_.constant(step.input("W"));
    const int64_t least_rank = w ? std::max(w.rank() * step.is("IntegerConv"), int64_t{1}) : 1;
    if (!shape || std::ssize(*shape) > editor_.rank(step.result()).value_or(least_rank))
      return false;
    if (product(*shape) == 1) return true;
    if (!w) return false;
    const int64_t from_back = step.is("IntegerConv") ? w.rank() - 1 : 1;
    const int64_t columns = w.shape()[column_axis(
        step.is("IntegerConv"), step.binding.given_attribute("transB") != nullptr)];
    return std::ssize(*shape) >= from_back && *(shape->end() - from_back) == columns &&
           product(*shape) == columns;
  }

  bool take_in(ValueId sums, ValueId operand) {
    const DType dtype = editor_.dtype(operand);
    const BoundNode* cast = editor_.private_producer(sums);
    const BoundNode* step = nullptr;
    const char* name = is("Mul") ? "scale" : dtype == DType::Int32 ? "offsets" : "bias";
    if (is("Add")) {
      step = open_step(sums, dtype, {name, "low"});
    } else if (editor_.is(cast, "Cast") && dtype == DType::Float32) {
      step = open_step(cast->subject(), DType::Int32, {});
    }
    if (!step || size_of(dtype) != 4 || !fits_columns(*step, operand)) return false;
    patch_.replace(*step).set(name, operand);
    return true;
  }

  void take_in_end() {
    if (const auto bounds = clip_bounds(editor_, node_);
        bounds && bounds->first <= bounds->second) {
      if (const BoundNode* step = open_step(node_.subject(), DType::Float32, {"low"}))
        patch_.replace(*step)
            .set_attribute("low", bounds->first)
            .set_attribute("high", bounds->second);
    } else if (const auto y = is("QuantizeLinear") ? as_quantized(editor_, &node_) : std::nullopt;
               y && !y->axis) {
      if (const BoundNode* step = open_step(node_.subject(), DType::Float32, {}))
        patch_.replace(*step).set("y_scale", y->scale).set("y_zero_point", y->zero_point);
    }
  }

  const Editor& editor_;
  const BoundNode& node_;
  Patch& patch_;
};

void fuse_integer_products(Editor& editor) {
  if (!runs_in_integers(editor)) return;
  editor.for_each_node(
      [&](const BoundNode& node, Patch& patch) { ProductFuser(editor, node, patch).fuse(); });
}

}  // namespace

void register_integer_products(Registry& registry) {
  registry.table().passes.push_back(fuse_integer_products);
}

}  // namespace onnxrun::ops
