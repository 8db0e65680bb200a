// IntegerConv with `transB`: a transposed convolution of one group. A product gives each position's
// patch, which is added to the pixels under it.
#pragma once

#include "ops/nn/convolution.h"
#include "ops/quantize/integer_matrix.h"

namespace onnxrun::ops {

class TransposedByteFilters {
 public:
  /// There is one zero point for all filters, or one for each.
  TransposedByteFilters(const Tensor& weights, std::span<const int32_t> zeros);
  Tensor restore() const;

  /// On channels last.
  void apply(const Convolution& convolution, const Tensor& x, int32_t zero,
             const SumTarget& y) const;

 private:
  template <class T>
  void spread(const Window& window, IntegerRows<T> rows, int32_t* sums) const;

  int64_t inputs_, outputs_, taps_;
  IntegerMatrix matrix_;  // Of inputs by [taps, outputs].
};

}  // namespace onnxrun::ops
