// GatherBlockQuantized: rows of a table of a few bits, with a scale for each block.
#include <functional>
#include <mutex>

#include "ops/microsoft/few_bits.h"
#include "ops/quantize/block_matrix.h"
#include "ops/quantize/quantization.h"
#include "ops/support/shape_rules.h"
#include "ops/support/strided.h"
#include "runtime/step/weights.h"

namespace onnxrun::ops {
namespace {

// A table of int4 or uint4 with two elements to a byte, where a Tensor has one.
class NibbleTable {
 public:
  explicit NibbleTable(Weight::Source& source)
      : dtype_(source.tensor.dtype()),
        bytes_(Tensor::uninitialized(DType::UInt8, {source.tensor.size() / 2})) {
    constexpr int64_t kPiece = 1 << 16;
    const auto* from = static_cast<const uint8_t*>(source.tensor.raw());
    uint8_t* to = bytes_.data<uint8_t>();
    for (int64_t first = 0; first < bytes_.size(); first += kPiece) {
      for (int64_t i = first, end = std::min(first + kPiece, bytes_.size()); i < end; ++i)
        to[i] = (from[2 * i] & 15) | from[2 * i + 1] << 4;
      source.done_with(2 * first);
    }
  }

  void copy(int64_t first, Tensor& target, int64_t place, int64_t count) const {
    const uint8_t* from = bytes_.data<uint8_t>();
    auto* to = static_cast<int8_t*>(target.raw()) + place;
    const int sign = dtype_ == DType::Int4 ? 8 : 0;
    for (int64_t i = first; i < first + count; ++i)
      *to++ = static_cast<int8_t>(((from[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
  }

  Tensor restore() const {
    Tensor all = Tensor::uninitialized(dtype_, {2 * bytes_.size()});
    copy(0, all, 0, all.size());
    return all;
  }

 private:
  DType dtype_;
  Tensor bytes_;
};

// Consecutive elements of a table, to a place in a tensor.
using CopyOut = FunctionRef<void(int64_t first, Tensor& target, int64_t place, int64_t count)>;

Tensor picked_rows(DType dtype, Shape shape, std::span<const int64_t> picks, CopyOut copy) {
  const int64_t count = std::exchange(shape.front(), std::ssize(picks));
  const int64_t size = element_count(std::span(shape).subspan(1));
  Tensor rows = Tensor::zeros(dtype, shape);
  for (int64_t i = 0; i < std::ssize(picks); ++i) {
    if (picks[i] >= -count && picks[i] < count)
      copy((picks[i] + count) % count * size, rows, i * size, size);
  }
  return rows;
}

// An index that is out of range gives zeros.
std::string few_bit_gather(const Usage& node) {
  check_blocks(node);
  const DType dtype = node.type("data").dtype;
  const int64_t bits = dtype == DType::UInt8 ? node.get<int64_t>("bits") : 8;
  const auto axis = node.get<int64_t>("gather_axis"), along = node.get<int64_t>("quantize_axis");
  const auto spread = [&](const char* name) {
    return cat("Gather(data=", name, ", indices=blocks, axis=@quantize_axis)");
  };
  return cat("codes = CastLike(input=", unpacked("data", bits), ", target_type=scales)\n zeros = ",
             node.has("zero_points") ? unpacked("zero_points", bits) : "zero_points", R"(
      zeros = CastLike(input=zeros, target_type=scales)
      blocks = )",
             count_to(cat("codes.shape[", along, ']')),
             node.flag("block_size") ? " / @block_size" : " * 0", "\n table = (codes - (",
             spread("zeros"), " | ", dtype == DType::UInt8 ? 1 << (bits - 1) : 0, ")) * ",
             spread("scales"), "\n count = Squeeze(data=table.shape[", axis, R"(])
      at = Cast(input=indices, to=7)
      at = Where(condition=at < 0, X=at + count, Y=at)
      output = Gather(data=Pad(data=table, pads=[0, 1], axes=[@gather_axis]), axis=@gather_axis,
                      indices=Where(condition=at >= 0 & at < count, X=at, Y=count)))");
}

// For whole rows of integers, which are picked first and widened afterwards.
Kernel gather_block_quantized(const Node& node) {
  node.ignore("gather_axis");
  const auto data = node.required("data"), indices = node.required("indices"),
             scales = node.required("scales");
  const auto zero_points = node.optional("zero_points");
  const auto given_bits = node.attribute<int64_t>("bits"),
             block_size = node.attribute<int64_t>("block_size");
  const auto given_axis = node.attribute<int64_t>("quantize_axis");
  struct Packed {
    std::once_flag packing;
    std::shared_ptr<const NibbleTable> table;
  };
  const Weight stored = stored_weight_of(node, data);
  const bool packs = stored && bits_of(stored.dtype()) == 4 && stored.size() % 2 == 0;
  return [=, output = node.output(), kept = std::make_shared<Packed>()](Frame& frame) {
    const Tensor* zeros = frame[zero_points];
    const DType dtype = packs ? stored.dtype() : frame[data].dtype();
    const Shape& table = packs ? stored.shape() : frame[data].shape();
    const int64_t axis = normalize_axis(given_axis, std::ssize(table), slot("quantize_axis"));
    require(axis > 0, slot("quantize_axis"), " is ", given_axis,
            ", which is the axis of the gather");
    const int64_t bits = dtype == DType::UInt8 ? given_bits : 8;
    Shape shape = table;
    shape.back() *= 8 / bits;
    Shape blocked = shape;
    blocked[axis] = ceil_divide(shape[axis], block_size);
    expect_shape(&frame[scales], scales, blocked, "one for each block of 'data'");
    const int64_t last = std::exchange(blocked.back(), ceil_divide(blocked.back() * bits, 8));
    expect_shape(zeros, zero_points, blocked, "one for each block, packed as 'data' is");

    const std::vector<int64_t> picks = frame[indices].to_vector<int64_t>();
    shape.front() = std::ssize(picks);
    const auto rows_of = [&](const Tensor& source) {
      return picked_rows(source.dtype(), source.shape(), picks,
                         std::bind_front(copy_elements, source));
    };
    const auto codes_of = [&](const Tensor& source, int64_t length) {
      return bits == 8 ? rows_of(source) : unpack_codes(rows_of(source), bits, length);
    };
    if (packs) {
      std::call_once(kept->packing, [&] {
        kept->table = stored.form<NibbleTable>(
            "", [](Weight::Source& source) { return NibbleTable(source); });
      });
    }
    const Tensor codes =
        packs ? picked_rows(dtype, table, picks, std::bind_front(&NibbleTable::copy, kept->table))
              : codes_of(frame[data], shape.back());
    const Tensor steps = rows_of(frame[scales]).to(DType::Float32);
    const Tensor middle = Tensor::scalar<int32_t>(dtype == DType::UInt8 ? 1 << (bits - 1) : 0);
    const Tensor y = dequantize(
        codes, steps, zeros ? codes_of(*zeros, last) : broadcast_to(middle, steps.shape()),
        {split_at(shape, axis), block_size});
    Shape result = frame[indices].shape();
    result.insert(result.end(), shape.begin() + 1, shape.end());
    frame.set(output, y.reshaped(result).to(frame[scales].dtype()));
  };
}

void infer_gather_block_quantized(const Node& node, Inference& infer) {
  Lengths shape = infer.shape("data");
  if (node.declared_type(node.subject()).dtype == DType::UInt8)
    length_at(shape, -1) = length_at(shape, -1) * (8 / node.attribute<int64_t>("bits"));
  if (!shape.empty()) infer.set(joined(infer.shape("indices"), std::span(shape).subspan(1)));
}

}  // namespace

void register_gather_block_quantized(Registry& registry) {
  define_by(registry, "GatherBlockQuantized", few_bit_gather,
            {gather_block_quantized, infer_gather_block_quantized}, [](const Usage& node) {
              return !node.flag("gather_axis") && node.flag("quantize_axis") &&
                     is_integer(node.type("data").dtype);
            });
}

}  // namespace onnxrun::ops
