// The vector loops under every product of 8-bit tensors. They run on the calling thread.
//
// Without VNNI, the instruction that multiplies bytes adds each two products in 16 bits, which can
// saturate. So of two weights that could make it do so, one is moved to a further row of its panel.
// Where that would take many rows, both operands are multiplied as shorts instead. Sums are exact.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "onnxrun/dtype.h"

namespace onnxrun::ops {

/// The rows of a left operand, each in some segments. In a product these have one length, and
/// are readable for three more elements. Shorts have had their zero point subtracted.
template <class T>
struct IntegerRows {
  const T* data;
  std::span<const int64_t> starts;    ///< Of each row.
  std::span<const int64_t> segments;  ///< From a row's start.
  int32_t zero_point = 0;
};

/// Where sums go, as int32, or scaled to float32, or scaled and rounded to bytes. What has a value
/// for each column is readable to the end of the last panel.
struct SumTarget {
  bool has_bytes() const { return dtype == DType::Int8 || dtype == DType::UInt8; }
  SumTarget from(int64_t row, int64_t column) const {
    SumTarget part = *this;
    part.data = static_cast<char*>(data) + (row * row_stride + column) * (has_bytes() ? 1 : 4);
    if (scales) part.scales += column;
    if (bias) part.bias += column;
    if (offsets) part.offsets += column;
    return part;
  }

  DType dtype;
  void* data;
  int64_t row_stride;
  const int32_t* offsets = nullptr;  ///< Added before the scale, if there are any.
  const float* scales = nullptr;
  const float* bias = nullptr;                                       ///< Added after it.
  float low = -std::numeric_limits<float>::infinity(), high = -low;  ///< Then clipped to these.
  int32_t zero_point = 0;
};

/// The columns of a panel, which depends on the CPU.
int64_t integer_panel_width();
/// Whether weights have to be moved to further rows on this CPU.
bool byte_products_saturate();

/// The four terms of a row that a further row of a panel multiplies.
struct QuadPlace {
  int32_t segment, offset;
};

/// Panels of int8, whose rows are [columns][4]. Each segment takes whole rows.
struct IntegerPanels {
  const int8_t* data;
  int64_t columns, segment_length;
  const int32_t* column_sums;
  const int32_t* zero_points;    ///< Null if all are 0.
  const int64_t* first_further;  ///< For each panel, and for the one after the last.
  const int8_t* further_rows;
  const QuadPlace* further_places;
  bool may_saturate;  ///< No weights were moved, though some would have had to be.
};

/// If the panels may saturate, there must be only one row, of one segment.
void multiply_integer_panels(const IntegerRows<uint8_t>& a, const IntegerPanels& b,
                             const SumTarget& c);

/// For panels without further rows.
void multiply_integer_panels(const IntegerRows<int16_t>& a, const IntegerPanels& b,
                             const SumTarget& c);

/// Takes dense rows of sums to their target. They are readable for a panel past the last.
void finish_sums(const int32_t* sums, int64_t rows, int64_t columns, const SumTarget& c);

/// A depthwise convolution: each channel of a row is summed over the segments alone. `weights` are
/// as depthwise_place() says, and `a` is readable for a panel past its last channel.
void multiply_channels(const IntegerRows<int16_t>& a, const int16_t* weights, int64_t channels,
                       const SumTarget& c);
/// Where a weight goes, among as many as the taps made even times the channels in whole panels.
int64_t depthwise_place(int64_t channel, int64_t tap, int64_t taps);

/// Flipping the top bit of an int8 adds 128, and makes it a uint8.
inline uint8_t flip_of(DType dtype) { return dtype == DType::Int8 ? 0x80 : 0; }
void flip_row(const void* x, DType dtype, uint8_t* y, int64_t count);
/// y[i] = x[i] - zero_point, for int8 or uint8.
void centre_row(const void* x, DType dtype, int32_t zero_point, int16_t* y, int64_t count);

/// Either of those, to make IntegerRows<T>.
template <class T>
void prepare_row(const void* x, DType dtype, int32_t zero_point, T* y, int64_t count) {
  if constexpr (sizeof(T) == 1) {
    flip_row(x, dtype, y, count);
  } else {
    centre_row(x, dtype, zero_point, y, count);
  }
}
/// What the zero point is after that.
template <class T>
int32_t prepared_zero(DType dtype, int32_t zero_point) {
  return sizeof(T) == 1 ? zero_point + flip_of(dtype) : 0;
}

/// A scale and a zero point, for int8 or uint8.
struct ByteScale {
  DType dtype;
  float scale;
  int32_t zero_point;
};

/// As QuantizeLinear and DequantizeLinear.
void quantize_row(const float* x, void* y, int64_t count, ByteScale to);
void dequantize_row(const void* x, float* y, int64_t count, ByteScale from);
/// The least and the greatest of 0 and the values that are not NaN.
std::pair<float, float> range_with_zero(const float* x, int64_t count);

}  // namespace onnxrun::ops
