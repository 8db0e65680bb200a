// Operators that both opsets have, but not with the same meaning or the same choices.
#include <algorithm>
#include <array>
#include <cmath>

#include "check/fix/conversion.h"
#include "check/fix/crossings.h"
#include "check/lint/resize_facts.h"
#include "ops/support/operands.h"
#include "runtime/core/message.h"

namespace onnxrun::check {
namespace {

using ops::all_axes;

void drop_obsolete_hints(Crossing& c) {
  for (const char* name : {"consumed_inputs", "output_sequence"}) c.spelling.drop(name);
  if (!c.node.binding.attribute("is_test")) return;
  require(c.integer("is_test") != 0, "without ", slot("is_test"), " it is training");
  c.spelling.drop("is_test");
}

// The second operand's axes began at `axis`, and now end with the first one's.
void broadcast_like_numpy(Crossing& c) {
  const Schema& schema = *c.node.binding.schema;
  if (!find_slot(schema.attributes, "broadcast")) return;
  const std::string &a = schema.inputs.front().name, &b = schema.inputs.back().name;
  const bool has_axis = c.integer("broadcast") != 0 && c.node.binding.given_attribute("axis");
  const int64_t lacking =
      has_axis ? c.rank(a) - ops::normalize_axis(c.integer("axis"), c.rank(a)) - c.rank(b) : 0;
  c.spelling.drop("broadcast");
  c.spelling.drop("axis");
  if (lacking <= 0) return;
  std::vector<int64_t> axes = all_axes(lacking);
  for (int64_t& axis : axes) axis += c.rank(b);
  c.formula = cat(schema.outputs.front().name, " = ", schema.name, '(', a, '=', a, ", ", b,
                  "=Unsqueeze(data=", b, ", axes=", list_text(axes), "))");
}

void slope_for_each_channel(Crossing& c) {
  if (c.rank("slope") != 1 || c.rank("X") <= 2) return;
  std::vector<int64_t> shape(c.rank("X") - 1, 1);
  shape.front() = -1;
  c.formula = cat("Y = PRelu(X=X, slope=Reshape(data=slope, shape=", list_text(shape), "))");
}

bool is_along_last_axis(const Crossing& c) {
  const std::optional<Lengths>& shape = c.facts[c.node.input("input")].shape;
  return c.integer("axis") == -1 || (shape && c.integer("axis") == std::ssize(*shape) - 1);
}

void softmax_of_flattened(Crossing& c) {
  if (is_along_last_axis(c)) return;
  c.formula = cat("output = Reshape(data=", c.node.binding.schema->name,
                  "(input=Flatten(input=input, axis=@axis), axis=-1), shape=Shape(data=input))");
}

void softmax_of_transposed(Crossing& c) {
  if (is_along_last_axis(c)) return;
  std::vector<int64_t> order = all_axes(c.rank("input"));
  std::swap(order.at(ops::normalize_axis(c.integer("axis"), c.rank("input"))), order.back());
  c.formula =
      cat("order = ", list_text(order), "\n output = Transpose(data=", c.node.binding.schema->name,
          "(input=Transpose(data=input, perm=order), axis=-1), perm=order)");
}

void empty_resize_slots(Crossing& c) {
  require(c.text("coordinate_transformation_mode") != "tf_half_pixel_for_nn",
          "it has no tf_half_pixel_for_nn, and with this rounding no other transform picks the "
          "same pixels");
  for (const char* name : {"roi", "scales"}) {
    if (!c.has(name)) c.spelling.drop(name);
  }
}

void fill_resize_slots(Crossing& c) {
  for (const char* name : {"roi", "scales"}) {
    if (c.node.input(name) == kEmptySlot) c.spelling.set(name, Tensor::zeros(DType::Float32, {0}));
  }
}

bool all_scales(const Crossing& c, bool (*holds)(float)) {
  const Tensor* scales = c.has("scales") ? c.facts.constant(c.node.input("scales")) : nullptr;
  return scales && std::ranges::all_of(scales->to_vector<float>(), holds);
}

// Its nearest pixel is the floor where it enlarges, and the ceiling where it shrinks.
void resize_asymmetrically(Crossing& c) {
  require(c.node.binding.schema->since_version > 1, "its first version is too unlike the others");
  const auto resize = [](std::string_view scales, std::string_view rounding) {
    return cat("X = Resize(X=X, scales=", scales,
               R"(, mode=@mode, coordinate_transformation_mode="asymmetric", nearest_mode=")",
               rounding, "\")\n");
  };
  const bool is_attribute = c.node.binding.given_attribute("scales") != nullptr;
  if (is_attribute || c.text("mode") != "nearest" ||
      all_scales(c, [](float scale) { return scale >= 1; })) {
    c.formula = resize(is_attribute ? "@scales" : "scales", "floor");
  } else if (all_scales(c, [](float scale) { return scale <= 1; })) {
    c.formula = resize("scales", "ceil");
  } else {
    c.formula =
        resize("Min(data_0=[scales, 1])", "ceil") + resize("Max(data_0=[scales, 1])", "floor");
  }
  c.formula += "Y = X";
}

// The two differ only where the result's length was rounded.
void resize_without_symmetry(Crossing& c) {
  if (c.text("coordinate_transformation_mode") != "half_pixel_symmetric") return;
  require((c.has("sizes") && c.text("keep_aspect_ratio_policy") == "stretch") ||
              all_scales(c, [](float scale) { return scale == std::floor(scale); }),
          "it has no half_pixel_symmetric, which at these scales is not half_pixel");
  c.spelling.set("coordinate_transformation_mode", "half_pixel");
}

// An aspect policy samples by its one scale, which sizes give only if no length was rounded.
void resize_to_known_sizes(Crossing& c) {
  const ResizeFacts resize = resize_facts(c.facts, c.node);
  const std::optional<Shape> sizes = c.facts.type(c.node.node->result()).fixed_shape();
  require(sizes && !resize.axes.empty() &&
              std::ranges::all_of(resize.axes,
                                  [](const auto& axis) {
                                    return axis.length_in * axis.scale.numerator ==
                                           axis.length_out * axis.scale.denominator;
                                  }) &&
              !(c.has("roi") && c.node.binding.given_attribute("axes")),
          "it has no ", slot("keep_aspect_ratio_policy"),
          ", and the lengths are not known to scale to whole numbers");
  for (const char* name : {"axes", "keep_aspect_ratio_policy", "sizes"}) c.spelling.drop(name);
  c.spelling.set("sizes", *sizes);
}

void resize_all_axes(Crossing& c) {
  const std::optional<Lengths>&input = c.facts[c.node.input("X")].shape,
        &output = c.facts[c.node.node->result()].shape;
  const bool only_grows = all_scales(c, [](float scale) { return scale >= 1; }) ||
                          (c.has("sizes") && input && output &&
                           std::ranges::equal(*output, *input, &Length::is_at_least));
  if (only_grows || c.text("mode") == "nearest") c.spelling.drop("antialias");
  if (!c.has("sizes")) c.spelling.drop("keep_aspect_ratio_policy");
  const bool keeps_aspect = c.has("sizes") && c.text("keep_aspect_ratio_policy") != "stretch";
  if (!c.node.binding.given_attribute("axes") && !keeps_aspect) return;
  if (keeps_aspect) return resize_to_known_sizes(c);
  const int64_t rank = c.rank("X");
  const std::vector<int64_t> axes = ops::normalize_axes(c.integers("axes").value(), rank);
  // Each operand is picked from what an untouched axis has, followed by its own elements.
  std::vector<int64_t> lengths = all_axes(rank), scales(rank, 0), bounds(rank, 0);
  bounds.resize(2 * rank, 1);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    lengths[axes[i]] = rank + i;
    scales[axes[i]] = 1 + i;
    bounds[axes[i]] = 2 + i;
    bounds[rank + axes[i]] = 2 + std::ssize(axes) + i;
  }
  const auto extend = [&](const char* name, std::string_view untouched,
                          const std::vector<int64_t>& picks) {
    return c.has(name)
               ? cat(name, " = Gather(data=[CastLike(input=", untouched, ", target_type=", name,
                     "), ", name, "], indices=", list_text(picks), ")\n")
               : cat(name, " = @absent\n");
  };
  c.formula = cat(extend("roi", "[0, 1]", bounds), extend("scales", "[1]", scales),
                  extend("sizes", "Shape(data=X)", lengths), "Y = ", c.again("axes"));
}

void count_parts(Crossing& c) {
  if (c.integers("split") == std::vector<int64_t>()) {
    c.spelling.drop("split");
    c.spelling.set("num_outputs", c.node.node->outputs.size());
  }
}

// The last part may be shorter.
void measure_parts(Crossing& c) {
  if (!c.node.binding.given_attribute("num_outputs")) return;
  const int64_t count = c.integer("num_outputs"), axis = c.integer("axis");
  const std::optional<Lengths>& shape = c.facts[c.node.input("input")].shape;
  if (const auto length = shape ? shape->at(ops::normalize_axis(axis, std::ssize(*shape))).number()
                                : std::nullopt) {
    const int64_t most = (*length + count - 1) / count;
    std::vector<int64_t> parts;
    for (int64_t i = 0; i < count; ++i)
      parts.push_back(std::clamp<int64_t>(*length - i * most, 0, most));
    c.spelling.drop("num_outputs");
    if (*length % count != 0) c.spelling.set("split", parts);
    return;
  }
  c.formula = cat("part = (input.shape[", axis, "] + ", count - 1, ") / ", count, '\n');
  for (int64_t i = 0; i < count; ++i)
    c.formula += cat("outputs", i, " = Slice(data=input, starts=part * ", i, ", ends=part * ",
                     i + 1, ", axes=[@axis])\n");
}

// A half can hold neither a long sum nor a count past 2048.
std::string widened(const Crossing& c, std::string_view input) {
  return is_half(c.dtype(input)) ? cat("Cast(input=", input, ", to=1)") : std::string(input);
}

void reduce_by_attribute(Crossing& c) {
  const std::optional<std::vector<int64_t>> axes = c.integers("axes");
  if (axes && !axes->empty()) {
    c.spelling.drop("noop_with_empty_axes");
  } else if (axes && c.integer("noop_with_empty_axes") != 0 &&
             !has_function_body(*c.node.binding.schema)) {
    c.formula = "reduced = data";
  } else if (!axes && c.node.is("ReduceMean")) {
    c.formula = cat("total = ReduceSum(data=", widened(c, "data"), R"(, axes=axes,
            keepdims=@keepdims, noop_with_empty_axes=@noop_with_empty_axes)
        count = Size(data=data) / Max(data_0=[Size(data=total), 1])
        reduced = CastLike(input=total / CastLike(input=count, target_type=total),
            target_type=data))");
  }
}

void slice_the_shape(Crossing& c) {
  if (c.integer("start") != 0 || c.node.binding.given_attribute("end"))
    c.formula = "shape = Slice(data=Shape(data=data), starts=[@start], ends=[@end | 2147483647])";
}

void reshape_without_zeros(Crossing& c) {
  if (c.integer("allowzero") == 0) return;
  const std::optional<Lengths> shape = c.facts[c.node.input("shape")].lengths();
  if (!c.has("data") || (shape && std::ranges::count(*shape, Length(0)) > 0)) {
    c.formula =
        "reshaped = CastLike(input=ConstantOfShape(input=shape * Cast(input=shape > 0, to=7)), "
        "target_type=data)";
    return;
  }
  c.spelling.drop("allowzero");
  if (!shape || !numbers_of(*shape))
    c.caveat = "without 'allowzero', a Reshape may fail on a tensor that has no elements";
}

void pad_by_wrapping(Crossing& c) {
  if (c.text("mode") != "wrap") return;
  const auto pads = c.integers("pads"), given = c.integers("axes");
  require(pads && given && std::ranges::all_of(*pads, [](int64_t pad) { return pad >= 0; }),
          "it cannot wrap, unless the pads are constant and not negative");
  const std::vector<int64_t> axes = given->empty() ? all_axes(std::ssize(*pads) / 2) : *given;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t before = pads->at(i), after = pads->at(axes.size() + i);
    if (before + after == 0) continue;
    c.formula +=
        cat("n = Squeeze(data=data.shape[", axes[i], "])\n data = Gather(data=data, axis=", axes[i],
            ", indices=Mod(A=Range(start=", -before, ", limit=n + ", after, ", delta=1), B=n))\n");
  }
  c.formula += "output = data";
}

void pad_all_axes(Crossing& c) {
  if (c.node.input("axes") == kEmptySlot) return;
  c.formula = R"(
      rank = Shape(data=Shape(data=data))
      at = Cast(input=axes, to=7)
      at = Where(condition=at < 0, X=at + rank, Y=at)
      pads = ScatterElements(data=Expand(input=0, shape=rank * 2), indices=[at, at + rank],
          updates=pads)
      output = )" +
              c.again("axes");
}

void drop_plain_dilations(Crossing& c) {
  if (std::ranges::all_of(c.integers("dilations").value(), [](int64_t step) { return step == 1; }))
    c.spelling.drop("dilations");
}

void put_time_first(Crossing& c) {
  if (c.integer("layout") == 0) return;
  const bool has_cell = c.node.is("LSTM");
  const auto swapped = [](const char* name) {
    return cat(name, " = Transpose(data=", name, ", perm=[1, 0, 2])\n");
  };
  c.formula = cat(swapped("X"), swapped("initial_h"), has_cell ? swapped("initial_c") : "",
                  has_cell ? "Y, Y_h, Y_c = " : "Y, Y_h = ", c.again("layout"),
                  "\n Y = Transpose(data=Y, perm=[2, 0, 1, 3])\n", swapped("Y_h"),
                  has_cell ? swapped("Y_c") : "");
}

void drop_training_operands(Crossing& c) {
  require(c.integers("training_mode").value_or(std::vector<int64_t>{1}) != std::vector<int64_t>{1},
          "it has no ", slot("training_mode"));
  for (const char* name : {"training_mode", "ratio", "seed"}) c.spelling.drop(name);
}

void drop_float8_choices(Crossing& c) {
  const DType made = c.facts.type(c.node.node->result()).dtype;
  if (made == DType::Undefined || (is_float(made) && bits_of(made) <= 8)) return;
  for (const char* name : {"saturate", "round_mode"}) c.spelling.drop(name);
}

void type_by_operand(Crossing& c) {
  const int64_t named = c.integer("output_dtype");
  if (named == 0) return;
  if (c.node.is("DequantizeLinear") ? named == static_cast<int64_t>(c.dtype("x_scale"))
                                    : c.has("y_zero_point")) {
    c.spelling.drop("output_dtype");
  } else if (c.node.is("QuantizeLinear")) {
    c.formula = R"(
        y = QuantizeLinear(x=x, y_scale=y_scale, y_zero_point=Cast(input=y_scale * 0,
            to=@output_dtype),
                           axis=@axis, block_size=@block_size, saturate=@saturate,
                               precision=@precision))";
  }
}

// `spread` gives a scale or a zero point a shape that broadcasts to that of x.
void quantize_by_arithmetic(Crossing& c, const std::string& preamble,
                            std::string (*spread)(const std::string&)) {
  if (c.node.is("DequantizeLinear")) {
    c.formula =
        cat(preamble, "zero = ", spread("Cast(input=x_zero_point, to=1)"),
            "\n y = (Cast(input=x, to=1) - zero) * ", spread("Cast(input=x_scale, to=1)"),
            "\n y = Cast(input=y, to=", static_cast<int>(c.facts.type(c.node.node->result()).dtype),
            ')');
    return;
  }
  const DType made = c.facts.type(c.node.node->result()).dtype;
  require(is_integer(made) && bits_of(made) >= 8, "it cannot round to ", made);
  const int64_t span = int64_t{1} << bits_of(made), least = is_signed_integer(made) ? -span / 2 : 0;
  c.formula = cat(preamble, "zero = ", spread("Cast(input=y_zero_point, to=1)"),
                  "\n y = Round(X=Cast(input=x, to=1) / ", spread("Cast(input=y_scale, to=1)"),
                  ") + zero\n y = Cast(input=Clip(input=y, min=", least, ", max=", least + span - 1,
                  "), to=", static_cast<int>(made), ')');
}

void quantize_without_blocks(Crossing& c) {
  if (c.integer("block_size") == 0) return;
  quantize_by_arithmetic(c,
                         cat("blocks = Range(start=0, limit=Squeeze(data=x.shape[",
                             c.integer("axis"), "]), delta=1) / @block_size\n"),
                         [](const std::string& value) {
                           return cat("Gather(data=", value, ", indices=blocks, axis=@axis)");
                         });
}

void quantize_without_axis(Crossing& c) {
  if (c.facts.length(c.node.input(c.node.is("QuantizeLinear") ? "y_scale" : "x_scale")) == 1)
    return c.spelling.drop("axis");
  std::vector<int64_t> shape(c.rank("x") - ops::normalize_axis(c.integer("axis"), c.rank("x")), 1);
  shape.front() = -1;
  quantize_by_arithmetic(c, cat("along = ", list_text(shape), '\n'), [](const std::string& value) {
    return cat("Reshape(data=", value, ", shape=along)");
  });
}

void constant_as_tensor(Crossing& c) {
  for (const auto& [name, value] : c.node.binding.node.attributes) {
    if (!name.starts_with("value_")) continue;
    c.spelling.drop(name);
    c.spelling.set("value", as_weight(value).tensor());
  }
}

void extreme_by_comparing(Crossing& c) {
  if (is_float(c.facts.type(c.node.node->result()).dtype)) return;
  const bool is_max = c.node.is("Max");
  c.formula = "best = data_00\n";
  for (size_t i = 1; i < c.node.binding.input("data_0").count; ++i)
    c.formula += cat("best = Where(condition=data_0", i, is_max ? " > " : " < ", "best, X=data_0",
                     i, ", Y=best)\n");
  c.formula += is_max ? "max = best" : "min = best";
}

void power_in_one_type(Crossing& c) {
  if (!is_float(c.dtype("X")) || c.dtype("X") == c.dtype("Y")) return;
  c.formula = cat("base = ", widened(c, "X"), R"(
      Z = CastLike(input=Pow(X=base, Y=CastLike(input=Y, target_type=base)), target_type=X))");
}

void last_index_by_reversing(Crossing& c) {
  if (c.integer("select_last_index") == 0) return;
  c.formula =
      cat("data = Slice(data=data, starts=[-1], ends=[-9223372036854775807], axes=[@axis], "
          "steps=[-1])\n",
          "reduced = Squeeze(data=data.shape[", c.integer("axis"), "]) - 1 - ",
          c.again("select_last_index"));
}

void floored_modulo(Crossing& c) {
  if (c.integer("fmod") != 0 || !is_float(c.dtype("A"))) return;
  c.formula = R"(
      rest = Mod(A=A, B=B, fmod=1)
      C = Where(condition=Or(A=rest < 0 & B > 0, B=rest > 0 & B < 0), X=rest + B, Y=rest))";
}

void rename_sampling_mode(Crossing& c) {
  const std::string mode = c.text("mode");
  if (c.opset < 20) require(c.rank("X") == 4, "it samples only images");
  if (mode == "nearest" || !c.node.binding.given_attribute("mode")) return;
  c.spelling.set("mode", c.opset < 20 ? "bi" + mode : mode.substr(mode.starts_with("bi") ? 2 : 0));
}

void keep_transform_axis(Crossing& c) {
  if (!c.has("axis") && !c.node.binding.given_attribute("axis"))
    c.spelling.set("axis", c.opset < 20 ? -2 : 1);
}

void refuse_extreme_reduction(Crossing& c) {
  const std::string reduction = c.text("reduction");
  require(reduction != "max" && reduction != "min", slot("reduction"), " cannot be ",
          quote(reduction));
}

using enum CrossingRule::Way;

constexpr auto kChangedOperators = std::to_array<CrossingRule>({
    {"", 7, Up, drop_obsolete_hints},
    {"", 7, Up, broadcast_like_numpy},
    {"PRelu", 7, Up, slope_for_each_channel},
    {"Scan", 9, Up, [](Crossing&) { fail("it has no batch axis there"); }},
    {"Upsample", 10, Away, resize_asymmetrically},
    {"Dropout", 10, Up,
     [](Crossing& c) {
       if (c.node.node->output("mask") != kEmptySlot)
         c.formula =
             cat("output, kept = ", c.again(), " mask = CastLike(input=kept, target_type=data)");
     }},
    {"Resize", 11, Up, resize_asymmetrically},
    {"Scatter", 11, Away,
     [](Crossing& c) {
       c.formula =
           "output = ScatterElements(data=data, indices=indices, updates=updates, axis=@axis)";
     }},
    {"OneHot", 11, Up,
     [](Crossing& c) {
       c.formula =
           "indices = Where(condition=indices < 0, X=CastLike(input=depth, target_type=indices), "
           "Y=indices)\n output = " +
           c.again();
     }},
    {"Softmax LogSoftmax Hardmax", 13, Up, softmax_of_flattened},
    {"Resize", 13, Up, empty_resize_slots},
    {"BatchNormalization", 14, Up,
     [](Crossing& c) {
       require(c.node.node->output("running_mean") == kEmptySlot, "it trains otherwise there");
     }},
    {"RoiAlign", 16, Up,
     [](Crossing& c) { c.spelling.set("coordinate_transformation_mode", "output_half_pixel"); }},
    // ONNX Runtime takes a real signal without its last axis, until ONNX's inference learns the
    // rank.
    {"STFT", 17, Away,
     [](Crossing& c) {
       const std::optional<Lengths>& shape = c.facts[c.node.input("signal")].shape;
       if (shape && shape->size() == 2)
         c.formula = "signal = Unsqueeze(data=signal, axes=[2])  output = " + c.again();
     }},
    {"Split", 18, Up, count_parts},
    {"GridSample", 20, Up, rename_sampling_mode},
    {"DFT", 20, Up, keep_transform_axis},
    {"GroupNormalization", 21, Up, [](Crossing& c) { c.is_redefined = true; }},
    {"HammingWindow", 29, Up,
     [](Crossing& c) { c.spelling.set("alpha", 25.0 / 46), c.spelling.set("beta", 21.0 / 46); }},

    {"HammingWindow", 29, Down, [](Crossing& c) { c.is_redefined = true; }},
    {"Gemm", 29, Down, [](Crossing& c) { c.is_redefined = c.rank("A") != 2; }},
    // ONNX's inference of its older body fails without them.
    {"MeanVarianceNormalization", 29, Down,
     [](Crossing& c) {
       if (!c.node.binding.given_attribute("axes"))
         c.spelling.set("axes", c.integers("axes").value());
     }},
    {"Mod", 28, Down, floored_modulo},
    {"Cast CastLike", 24, Down, drop_float8_choices},
    {"DequantizeLinear", 23, Down, type_by_operand},
    {"QuantizeLinear", 21, Down, type_by_operand},
    {"QuantizeLinear DequantizeLinear", 21, Down, quantize_without_blocks},
    {"GridSample", 20, Down, rename_sampling_mode},
    {"DFT", 20, Down, keep_transform_axis},
    {"Cast CastLike QuantizeLinear", 19, Down, drop_float8_choices},
    {"AveragePool", 19, Down, drop_plain_dilations},
    {"Pad", 19, Down, pad_by_wrapping},
    {"Resize", 19, Down, resize_without_symmetry},
    {"LpPool", 18, Down, drop_plain_dilations},
    {"Pad", 18, Down, pad_all_axes},
    {"Resize", 18, Down, resize_all_axes},
    {"Split", 18, Down, measure_parts},
    {"ScatterElements ScatterND", 18, Down, refuse_extreme_reduction},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, Down, reduce_by_attribute},
    {"RoiAlign", 16, Down,
     [](Crossing& c) {
       require(c.text("coordinate_transformation_mode") == "output_half_pixel",
               "it has no half_pixel");
       c.spelling.drop("coordinate_transformation_mode");
     }},
    {"Shape", 15, Down, slice_the_shape},
    {"Reshape", 14, Down, reshape_without_zeros},
    {"LSTM GRU RNN", 14, Down, put_time_first},
    {"ReduceSum", 13, Down, reduce_by_attribute},
    {"Softmax LogSoftmax Hardmax", 13, Down, softmax_of_transposed},
    {"QuantizeLinear DequantizeLinear", 13, Down, quantize_without_axis},
    {"Resize", 13, Down, fill_resize_slots},
    {"Constant", 12, Down, constant_as_tensor},
    {"Dropout", 12, Down, drop_training_operands},
    {"Max Min", 12, Down, extreme_by_comparing},
    {"Pow", 12, Down, power_in_one_type},
    {"ArgMax ArgMin", 12, Down, last_index_by_reversing},
});

}  // namespace

std::span<const CrossingRule> changed_operators() { return kChangedOperators; }

}  // namespace onnxrun::check
