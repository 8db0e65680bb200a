// The vector loops under the matrix product. They run on the calling thread.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#include "ops/linear/matmul.h"

namespace onnxrun::ops {

/// The rows of the result that are held in registers at once.
inline constexpr int kTileRows = 6;

/// The vectors across a panel.
inline constexpr int kPanelVectors = 2;

/// The most terms of a sum that are added up in registers.
inline constexpr int64_t kBlockDepth = 384;

/// The width of a panel, which depends on the CPU.
int64_t panel_bytes();
template <class T>
int64_t panel_width() {
  return panel_bytes() / static_cast<int64_t>(sizeof(T));
}
/// The floats in one vector.
inline int64_t float_lanes() { return panel_width<float>() / kPanelVectors; }

/// A right operand in strips of panel_bytes(). The last strip is readable to its full width.
template <class T>
struct Panels {
  const T* data;
  int64_t row_stride, panel_stride;
  /// What to fetch from memory meanwhile. By default each panel fetches the one that follows it.
  std::span<const T> wanted_next{};
};

/// As Clip has them: NaN passes, and `high` wins where they cross.
template <class T>
struct Bounds {
  T low, high;
};

/// Where a product goes, and what is done to it on the way.
template <class T>
struct Destination {
  /// The same place, adding to what it holds.
  Destination accumulating() const { return {data, row_stride, bias, true, bounds}; }
  /// For the terms from `first` on of sums that have `all`. The bias comes last, as it would in an
  /// Add of its own: it may be so large as to round the sum.
  Destination part(int64_t first, int64_t count, int64_t all) const {
    const bool is_last = first + count >= all;
    return {data, row_stride, is_last ? bias : nullptr, accumulates || first > 0,
            is_last ? bounds : nullptr};
  }
  Destination from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column, row_stride, bias ? bias + column : nullptr,
            accumulates, bounds};
  }
  void store(int64_t row, int64_t column, T sum) const {
    T& target = data[row * row_stride + column];
    if (accumulates) sum += target;
    if (bias) sum += bias[column];
    target = bounds ? std::min(std::max(sum, bounds->low), bounds->high) : sum;
  }

  T* data;
  int64_t row_stride;
  /// One row for all, or null.
  const T* bias = nullptr;
  bool accumulates = false;
  /// Only for products of float32 by float32.
  const Bounds<T>* bounds = nullptr;
};

template <class T>
void multiply_panels(ProductSize size, MatrixView<T> a, Panels<T> b, Destination<T> c);

/// What a byte stands for is (byte - zero) * scale, with a value of each for every padded column.
struct ColumnScales {
  ColumnScales from(int64_t column) const {
    return scale ? ColumnScales{scale + column, zero + column} : *this;
  }

  const float *scale = nullptr, *zero = nullptr;
};

/// For dense panels of halves, or of bytes with their scales. `size.depth` is at most kBlockDepth.
void multiply_narrow_panels(ProductSize size, MatrixView<float> a, DType dtype, const void* b,
                            ColumnScales scales, Destination<float> c);

/// The most rows that multiply_by_dots() takes at once, so that `b` is read only once.
inline constexpr int kDotRows = 4;

/// For operands that both lie in order along the depth.
template <class T>
void multiply_by_dots(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c);

}  // namespace onnxrun::ops
