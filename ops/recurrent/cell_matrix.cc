#include "ops/recurrent/cell_matrix.h"

#include "ops/quantize/quantization.h"
#include "runtime/core/wide_loop.h"

namespace onnxrun::ops {

template <class T>
void CellMatrix::multiply(int64_t rows, MatrixView<T> a, Destination<T> c) const {
  if (!bytes) return floats.multiply(rows, a, c);
  const Tensor x = Tensor::borrow(dtype_of<T>, {rows, a.row_stride}, const_cast<T*>(a.data));
  const auto [scale, zero_point] = dynamic_scale(x);
  const Tensor codes = quantize(x, scale, zero_point, Granularity::per_tensor(x));
  const int64_t columns = std::ssize(scales);
  Tensor sums = Tensor::uninitialized(DType::Int32, {rows, columns});
  const int32_t zero = *zero_point.data<uint8_t>();
  bytes->multiply(codes.raw(), codes.dtype(), rows, {&zero, 1}, direction,
                  {DType::Int32, sums.raw(), columns});
  const T step = *scale.template data<T>();
  const int32_t* sum = sums.data<int32_t>();
  run_vectorized([=, by = scales.data()] {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        c.store(i, j, static_cast<T>(sum[i * columns + j]) * (step * by[j]));
    }
  });
}

template void CellMatrix::multiply(int64_t, MatrixView<float>, Destination<float>) const;
template void CellMatrix::multiply(int64_t, MatrixView<double>, Destination<double>) const;

}  // namespace onnxrun::ops
