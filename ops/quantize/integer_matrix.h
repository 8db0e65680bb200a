#pragma once

#include <memory>
#include <vector>

#include "ops/quantize/integer_panels.h"
#include "runtime/core/weight.h"

namespace onnxrun::ops {

/// Where the elements of some matrices are in a tensor.
struct MatrixLayout {
  /// For matrices of [depth, columns], or of [columns, depth] if they are transposed.
  static MatrixLayout dense(int64_t groups, int64_t depth, int64_t columns,
                            bool is_transposed = false);

  int64_t groups, columns, column_stride;
  /// Where each term of a column's sum is, in the order of IntegerRows.
  std::vector<int64_t> places;
  int64_t segments = 1;
};

/// The right operands of exact products of bytes, one for each group, laid out once.
class IntegerMatrix {
 public:
  /// There is one zero point for all columns, or one for each of each group.
  IntegerMatrix(const void* elements, DType dtype, MatrixLayout layout,
                std::span<const int32_t> zero_points);
  /// The same, in the place of a weight's elements.
  static std::shared_ptr<const IntegerMatrix> of(const Weight& weight, const MatrixLayout& layout,
                                                 std::span<const int32_t> zero_points);
  Tensor restore() const;

  /// Whether the rows that multiply it must be shorts, and not bytes.
  bool takes_shorts() const { return takes_shorts_; }

  /// On the calling thread, for columns that start a panel. `c` is that of the group's first
  /// column.
  template <class T>
  void multiply(const IntegerRows<T>& a, int64_t group, int64_t first, int64_t count,
                const SumTarget& c) const {
    multiply_integer_panels(a, panels_at(group, first, count), c.from(0, first));
  }
  /// Threaded, for dense rows of bytes, with one zero point for all or one for each.
  void multiply(const void* a, DType dtype, int64_t rows, std::span<const int32_t> zero_points,
                int64_t group, const SumTarget& c) const;

 private:
  /// Calls visit(index in the tensor, index in the panel, column in the panel).
  template <class Visit>
  void for_each_element(int64_t panel, const Visit& visit) const;
  void avoid_saturation();
  IntegerPanels panels_at(int64_t group, int64_t first, int64_t count) const;
  int64_t panel_size() const { return layout_.segments * padded_length_ * width_; }

  MatrixLayout layout_;
  DType dtype_;
  int64_t length_, padded_length_;  // Of a segment.
  int64_t width_, group_panels_;
  Tensor panels_;
  std::vector<int32_t> column_sums_, zero_points_;
  bool takes_shorts_ = false;
  std::vector<int64_t> first_further_;
  std::vector<int8_t> further_rows_;
  std::vector<QuadPlace> further_places_;
};

/// One value for each column, from that or from one for all, with room to read a panel past them.
template <class T>
std::vector<T> for_panels(std::vector<T> values, int64_t columns) {
  values.resize(columns + integer_panel_width(), values.empty() ? T() : values.front());
  return values;
}

}  // namespace onnxrun::ops
