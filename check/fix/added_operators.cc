// Operators that an older opset lacks, and for which ONNX has no function body, or a poor one.
#include <algorithm>
#include <array>
#include <bit>

#include "check/fix/conversion.h"
#include "check/fix/crossings.h"
#include "ops/linear/einsum_equation.h"
#include "ops/support/operands.h"
#include "runtime/core/message.h"

namespace onnxrun::check {
namespace {

std::string indices_below(std::string_view length) {
  return cat("Range(start=0, limit=Squeeze(data=", length, "), delta=1)");
}

// ONNX's body takes the variance as a difference of two means, in which digits cancel.
void normalize_by_means(Crossing& c) {
  int64_t axis = c.integer("axis");
  if (axis >= 0) axis -= c.rank("X");
  std::vector<int64_t> axes;
  while (axis < 0) axes.push_back(axis++);
  const bool is_centred = c.node.is("LayerNormalization");
  c.formula = cat("axes = ", list_text(axes),
                  "\n x = ", c.dtype("X") == DType::Float64 ? "X" : "Cast(input=X, to=@stash_type)",
                  is_centred ? "\n mean = ReduceMean(data=x, axes=axes)  x = x - mean" : "", R"(
      deviation = Sqrt(X=ReduceMean(data=x * x, axes=axes) + @epsilon)
  )",
                  is_centred ? R"(
      Y = CastLike(input=x / deviation, target_type=X) * Scale + B
      Mean = Cast(input=mean, to=@stash_type)
      InvStdDev = Cast(input=Reciprocal(X=deviation), to=@stash_type))"
                             : "Y = CastLike(input=x / deviation, target_type=scale) * scale");
}

// From `x` to `y`, in float32 at least.
void compute_widely(Crossing& c, std::string_view steps) {
  c.formula =
      cat("x = ", c.dtype("input") == DType::Float64 ? "input\n" : "Cast(input=input, to=1)\n",
          steps, "\n output = CastLike(input=y, target_type=input)");
}

// ONNX's body compares the wrong way round, and so gives 1 with probability 1 - p.
void draw_by_comparing(Crossing& c) {
  c.formula = cat("p = ", is_half(c.dtype("input")) ? "Cast(input=input, to=1)" : "input",
                  "\n output = Cast(input=RandomUniformLike(input=p, seed=@seed) < p, to=",
                  static_cast<int>(c.facts.type(c.node.node->result()).dtype), ')');
}

void triangle_by_mask(Crossing& c) {
  c.formula = cat("rows = Unsqueeze(data=", indices_below("input.shape[-2]"),
                  ", axes=[1]) + k\n is_kept = ", indices_below("input.shape[-1]"),
                  c.integer("upper") != 0 ? " >= " : " <= ", "rows\n output = ",
                  c.dtype("input") == DType::Bool ? "is_kept & input"
                                                  : "Where(condition=is_kept, X=input, Y=0)");
}

void low_bits_by_modulo(Crossing& c) {
  const Tensor* mask = c.facts.constant(c.node.input("B"));
  const auto is_low_bits = [&](int64_t bits) {
    return bits >= 0 && std::has_single_bit(static_cast<uint64_t>(bits) + 1) &&
           std::bit_width(static_cast<uint64_t>(bits)) < bits_of(mask->dtype()) - 1;
  };
  require(mask && std::ranges::all_of(mask->to_vector<int64_t>(), is_low_bits),
          "it has no such operator, and ", slot("B"), " is not a constant mask of the lowest bits");
  c.formula = "C = Mod(A=A, B=B + 1)";
}

void scatter_rows(Crossing& c) {
  const int64_t rank = c.rank("past_cache"), axis = ops::normalize_axis(c.integer("axis"), rank);
  std::vector<int64_t> by_row(rank, 1), by_sample(rank, 1);
  by_row[axis] = by_sample.front() = -1;
  c.formula =
      cat("rows = Reshape(data=", indices_below(cat("update.shape[", axis, ']')),
          ", shape=", list_text(by_row),
          ") + Reshape(data=write_indices, shape=", list_text(by_sample), ")\n",
          c.text("mode") == "circular" ? cat("rows = Mod(A=rows, B=past_cache.shape[", axis, "])\n")
                                       : "",
          R"(present_cache = ScatterElements(data=past_cache, updates=update, axis=@axis,
                                     indices=Expand(input=rows, shape=Shape(data=update))))");
}

// The transform of each frame is a product with a table of cosines and one of sines.
void fourier_by_products(Crossing& c) {
  const std::optional<Lengths>& shape = c.facts[c.node.input("signal")].shape;
  require(shape && !shape->empty() && (shape->size() == 2 || shape->back().is_number()),
          "it has no such operator, and it is not known whether ", slot("signal"), " is real");
  c.formula =
      cat(shape->size() == 2 ? "signal = Unsqueeze(data=signal, axes=[2])" : "", R"(
      n = Reshape(data=Cast(input=frame_length, to=7),
          shape=[1]) | window.shape[0] | signal.shape[1]
      step = Reshape(data=Cast(input=frame_step, to=7), shape=[1])
      places = )",
          indices_below("n"), "\n starts = ", indices_below("(signal.shape[1] - n) / step + 1"),
          " * step\n bins = ", indices_below(c.integer("onesided") != 0 ? "n / 2 + 1" : "n"), R"(
      frames = Gather(data=signal, indices=Unsqueeze(data=starts, axes=[1]) + places, axis=1)
      frames = frames * Unsqueeze(data=window, axes=[1])
      turns = Cast(input=Mod(A=Unsqueeze(data=bins, axes=[1]) * places, B=n), to=1) /
          Cast(input=n, to=1)
      angles = turns * -6.283185307
      even = MatMul(A=CastLike(input=Cos(input=angles), target_type=signal), B=frames)
      sines = Where(condition=turns == 0.5, X=0, Y=Sin(input=angles))
      odd = MatMul(A=CastLike(input=sines, target_type=signal), B=frames)
      output = )",
          shape->size() == 2 || shape->back() == 1
              ? "Concat(inputs=[even, odd], axis=3)"
              : "even + Gather(data=odd, indices=[1, 0], axis=3) * [-1, 1]");
}

// Each of the pixels around a point is looked up in the flattened image, and weighed.
void sample_by_gathering(Crossing& c) {
  const std::string mode = c.text("mode"), padding = c.text("padding_mode");
  require(c.rank("X") == 4 && !mode.ends_with("cubic") && padding != "reflection" &&
              is_float(c.dtype("X")),
          "it has no such operator, and older ones are known only for float images, without cubic "
          "sampling or reflection");
  std::string& text = c.formula = "pixels = Reshape(data=X, shape=[0, 0, -1])\n";
  for (const auto& [name, axis] : {std::pair("x", 0), std::pair("y", 1)}) {
    text += cat("n", name, " = Cast(input=X.shape[", 3 - axis,
                "], to=1)\n at = Cast(input=Gather(data=grid, indices=", axis,
                ", axis=3), to=1)\n at = Reshape(data=at, shape=[0, 1, -1]) + 1\n ", name, " = ",
                c.integer("align_corners") != 0 ? cat("at * (n", name, " - 1) / 2\n")
                                                : cat("(at * n", name, " - 1) / 2\n"));
    if (padding == "border")
      text += cat(name, " = Max(data_0=[Min(data_0=[", name, ", n", name, " - 1]), 0])\n");
    text += cat(name, "0 = ", mode == "nearest" ? "Round" : "Floor", "(X=", name, ")  ", name,
                "1 = ", name, "0 + 1\n w", name, "1 = ", name, " - ", name, "0  w", name,
                "0 = 1 - w", name, "1\n");
  }
  text += "sum = @absent\n";
  for (int corner = 0; corner < (mode == "nearest" ? 1 : 4); ++corner) {
    text += cat("u = x", corner % 2, "  v = y", corner / 2, R"(
        is_inside = u >= 0 & u < nx & v >= 0 & v < ny
        at = Cast(input=Where(condition=is_inside, X=v, Y=0), to=7) * X.shape[3] +
            Cast(input=Where(condition=is_inside, X=u, Y=0), to=7)
        at = Expand(input=at, shape=[X.shape[1], 1])
        pixel = Where(condition=is_inside, X=GatherElements(data=pixels, indices=at, axis=2), Y=0)
        sum = sum + pixel)",
                mode == "nearest" ? "\n"
                                  : cat(" * CastLike(input=wx", corner % 2, " * wy", corner / 2,
                                        ", target_type=X)\n"));
  }
  text += "Y = Reshape(data=sum, shape=[0, 0, grid.shape[1], grid.shape[2]])";
}

// Writes an Einsum as sums, transposes and products, an operand at a time.
class EinsumWriter {
 public:
  explicit EinsumWriter(const Crossing& c) {
    const Positions at = c.node.binding.input("Inputs");
    std::vector<Shape> shapes;
    for (const ValueId id : std::span(c.node.node->inputs).subspan(at.first, at.count)) {
      require(c.facts[id].shape.has_value(),
              "it has no such operator, and an operand's rank is not known");
      shapes.emplace_back(c.facts[id].shape->size(), 1);
    }
    axes_ = ops::EinsumEquation(c.text("equation"), std::ssize(shapes)).bind(shapes);
  }

  std::string formula() && {
    ops::Labels labels = take("a", 0, {});
    for (size_t i = 1; i < axes_.inputs.size(); ++i)
      labels = multiply(labels, take("b", i, labels), i);
    arrange("a", labels, axes_.output);
    return text_ + "Output = a";
  }

 private:
  static bool has(const ops::Labels& labels, int64_t label) {
    return std::ranges::count(labels, label) > 0;
  }
  static ops::Labels chained(std::initializer_list<ops::Labels> parts) {
    ops::Labels all;
    for (const ops::Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  bool is_needed_after(size_t operand, int64_t label) const {
    return has(axes_.output, label) ||
           std::ranges::any_of(std::span(axes_.inputs).subspan(operand + 1),
                               [&](const ops::Labels& later) { return has(later, label); });
  }

  // Sums over the axes that no other operand has.
  ops::Labels take(const char* name, size_t operand, const ops::Labels& earlier) {
    const ops::Labels& given = axes_.inputs[operand];
    ops::Labels kept;
    std::vector<int64_t> summed;
    for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
      require(std::ranges::count(given, given[axis]) == 1,
              "it has no such operator, and the equation takes a diagonal");
      const bool is_kept = has(earlier, given[axis]) || is_needed_after(operand, given[axis]);
      is_kept ? kept.push_back(given[axis]) : summed.push_back(axis);
    }
    text_ += summed.empty() ? cat(name, " = Inputs", operand, '\n')
                            : cat(name, " = ReduceSum(data=Inputs", operand,
                                  ", axes=", list_text(summed), ", keepdims=0)\n");
    return kept;
  }

  void arrange(const char* name, const ops::Labels& given, const ops::Labels& wanted) {
    std::vector<int64_t> order;
    for (const int64_t label : wanted)
      order.push_back(std::ranges::find(given, label) - given.begin());
    if (given != wanted)
      text_ += cat(name, " = Transpose(data=", name, ", perm=", list_text(order), ")\n");
  }

  ops::Labels multiply(const ops::Labels& a, const ops::Labels& b, size_t operand) {
    ops::Labels batch, rows, inner, columns;
    for (const int64_t label : a)
      (!has(b, label) ? rows : is_needed_after(operand, label) ? batch : inner).push_back(label);
    std::ranges::copy_if(b, std::back_inserter(columns),
                         [&](int64_t label) { return !has(a, label); });
    arrange("a", a, chained({batch, rows, inner}));
    arrange("b", b, chained({batch, inner, columns}));
    const auto lengths = [&](const char* name, size_t first, size_t count) {
      return cat("Shape(data=", name, ", start=", first, ", end=", first + count, ')');
    };
    const auto matrices = [&](const char* name, size_t height, size_t width) {
      const auto all = [&](size_t first, size_t count) {
        std::string text = "Identity(input=[1])";
        for (size_t axis = first; axis < first + count; ++axis)
          text += cat(" * ", name, ".shape[", axis, ']');
        return text;
      };
      return height == 1 && width == 1
                 ? name
                 : cat("Reshape(data=", name, ", shape=[", lengths(name, 0, batch.size()), ", ",
                       all(batch.size(), height), ", ", all(batch.size() + height, width), "])");
    };
    text_ += cat("c = MatMul(A=", matrices("a", rows.size(), inner.size()),
                 ", B=", matrices("b", inner.size(), columns.size()), ")\n");
    text_ += rows.size() == 1 && columns.size() == 1
                 ? "a = c\n"
                 : cat("a = Reshape(data=c, shape=[", lengths("c", 0, batch.size()), ", ",
                       lengths("a", batch.size(), rows.size()), ", ",
                       lengths("b", batch.size() + inner.size(), columns.size()), "])\n");
    return chained({batch, rows, columns});
  }

  ops::EinsumAxes axes_;
  std::string text_;
};

constexpr CrossingRule::Way kBelow = CrossingRule::Way::Down;

constexpr auto kAddedOperators = std::to_array<CrossingRule>({
    {"Expm1", 29, kBelow,
     [](Crossing& c) { compute_widely(c, "y = Tanh(input=x * 0.5) * (Exp(input=x) + 1)"); }},
    {"Log1p", 29, kBelow,
     [](Crossing& c) {
       // The quotient makes up for the digits that the sum lost.
       compute_widely(c, R"(
           sum = x + 1  rough = Log(input=sum)
           fine = Where(condition=sum - 1 == 0, X=x, Y=rough * (x / (sum - 1)))
           y = Where(condition=x > 1, X=rough, Y=fine))");
     }},
    {"TensorScatter", 24, kBelow, scatter_rows},
    {"RMSNormalization", 23, kBelow, normalize_by_means},
    {"BitwiseAnd", 18, kBelow, low_bits_by_modulo},
    {"BitwiseNot", 18, kBelow,
     [](Crossing& c) { c.formula = "Y = CastLike(input=-1, target_type=X) - X"; }},
    {"LayerNormalization", 17, kBelow, normalize_by_means},
    {"STFT", 17, kBelow, fourier_by_products},
    {"GridSample", 16, kBelow, sample_by_gathering},
    {"Bernoulli", 15, kBelow, draw_by_comparing},
    {"Trilu", 14, kBelow, triangle_by_mask},
    {"Einsum", 12, kBelow, [](Crossing& c) { c.formula = EinsumWriter(c).formula(); }},
});

}  // namespace

std::span<const CrossingRule> added_operators() { return kAddedOperators; }

}  // namespace onnxrun::check
