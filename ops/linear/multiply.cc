// One matrix product, cut into shares for the threads and blocks for the caches. The order of each
// sum does not depend on the number of threads.
#include <algorithm>

#include "ops/linear/blocks.h"
#include "ops/linear/matmul.h"
#include "ops/support/operands.h"
#include "ops/support/prefetch.h"
#include "ops/support/tile.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// Rows of an operand that is read in place are far apart, and the prefetcher follows only so many.
constexpr int64_t kBlockDepthInPlace = 8;
// Rows as short as those of an attention head make one stream.
constexpr int64_t kNearRows = 128;
// Up to this many multiplications, a plain loop is done before a packed one has begun.
constexpr double kTinyProduct = 256;

template <class T>
Tensor allocate_panels(int64_t depth, int64_t columns) {
  return Tensor::uninitialized(DType::UInt8,
                               {ceil_divide(columns, panel_width<T>()), depth, panel_bytes()});
}

template <class T>
Panels<T> pack(int64_t depth, int64_t columns, MatrixView<T> b, T* panels) {
  const int64_t width = panel_width<T>();
  // Rows that lie in order are read a few at a time, from end to end, which the prefetcher follows.
  const int64_t band = b.column_stride == 1 ? 8 : depth;
  const auto copy_panels = [&](int64_t first, int64_t last, int64_t count) {
    Tile tile{band, count, {b.row_stride, b.column_stride}, {width, 1}};
    const TileCopier copy = tile_copier(sizeof(T) == 4 ? DType::UInt32 : DType::UInt64, tile);
    for (int64_t top = 0; top < depth; top += band) {
      tile.rows = std::min(band, depth - top);
      for (int64_t j = first; j < last; j += width)
        copy(tile, b.from(top, j).data, panels + j * depth + top * width);
    }
  };
  const int64_t whole = columns / width * width;
  if (whole > 0) copy_panels(0, whole, width);
  if (whole < columns) {
    std::fill_n(panels + whole * depth, depth * width, T{});
    copy_panels(whole, columns, columns - whole);
  }
  return {panels, width, depth * width};
}

template <class T>
void multiply_blocks(ProductSize size, int64_t most_depth, MatrixView<T> a, Panels<T> b,
                     Destination<T> c) {
  const int64_t depth = even_piece(size.depth, most_depth);
  const int64_t rows = block_rows(size.rows, depth, sizeof(T));
  for (int64_t i = 0; i < size.rows; i += rows) {
    for (int64_t k = 0; k < size.depth; k += depth) {
      Panels<T> block{b.data + k * b.row_stride, b.row_stride, b.panel_stride};
      // Panels that lie side by side would each fetch a little of every row.
      if (b.row_stride > b.panel_stride && b.row_stride <= kNearRows)
        block.wanted_next = ahead_of(block.data, depth * b.row_stride);
      multiply_panels<T>(
          {std::min(rows, size.rows - i), size.columns, std::min(depth, size.depth - k)},
          a.from(i, k), block, c.part(k, depth, size.depth).from(i, 0));
    }
  }
}

template <class T>
void pack_and_multiply(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c) {
  const int64_t width = panel_width<T>(), depth = even_piece(size.depth, kBlockDepth);
  const int64_t columns = std::min(size.columns, kBlockBytes / panel_bytes() / depth * width);
  Tensor scratch = allocate_panels<T>(depth, columns);
  for (int64_t j = 0; j < size.columns; j += columns) {
    for (int64_t k = 0; k < size.depth; k += depth) {
      const ProductSize block{size.rows, std::min(columns, size.columns - j),
                              std::min(depth, size.depth - k)};
      const Panels<T> panels =
          pack(block.depth, block.columns, b.from(k, j), static_cast<T*>(scratch.raw()));
      multiply_blocks(block, depth, a.from(0, k), panels, c.part(k, depth, size.depth).from(0, j));
    }
  }
}

template <class T>
void multiply_by_elements(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c) {
  for (int64_t i = 0; i < size.rows; ++i) {
    for (int64_t j = 0; j < size.columns; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < size.depth; ++k) sum += *a.from(i, k).data * *b.from(k, j).data;
      c.store(i, j, sum);
    }
  }
}

// Packing pays only if the panels are read several times, and are mostly full.
template <class T>
auto choose_method(ProductSize size, MatrixView<T> a, MatrixView<T> b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (a.column_stride == 1 && b.row_stride == 1 && (size.rows <= kDotRows || size.columns <= 2)) {
      return multiply_by_dots<T>;
    }
  }
  return pack_and_multiply<T>;
}

}  // namespace

void share_out(ProductSize size, int64_t width,
               FunctionRef<void(int64_t, int64_t, ProductSize)> share) {
  const bool by_columns = size.columns >= size.rows;
  const int64_t length = by_columns ? size.columns : size.rows,
                unit = by_columns ? width : kTileRows;
  // A few rows take as long as reading the other operand does.
  const int64_t across = std::max<int64_t>(by_columns ? size.rows : size.columns, 4);
  const int64_t units = ceil_divide(length, unit);
  parallel_for(units, across * size.depth / 8 * unit, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * unit, count = std::min(end * unit, length) - first;
    if (by_columns) return share(0, first, {size.rows, count, size.depth});
    share(first, 0, {count, size.columns, size.depth});
  });
}

template <class T>
void multiply(ProductSize size, MatrixView<T> a, MatrixView<T> b, T* c, int64_t c_row_stride,
              bool accumulate) {
  if (size.rows == 0 || size.columns == 0) return;
  const Destination<T> result{c, c_row_stride, nullptr, accumulate};
  if (static_cast<double>(size.rows * size.columns) * static_cast<double>(size.depth) <=
      kTinyProduct) {
    return multiply_by_elements(size, a, b, result);
  }
  const int64_t width = panel_width<T>();
  const auto method = choose_method(size, a, b);
  const bool reads_in_place = b.column_stride == 1 && size.rows <= kTileRows;
  share_out(size, width, [&](int64_t i, int64_t j, ProductSize part) {
    const int64_t whole = reads_in_place ? part.columns / width * width : 0;
    if (whole > 0) {
      const int64_t depth = b.row_stride <= kNearRows ? 4 * kBlockDepthInPlace : kBlockDepthInPlace;
      multiply_blocks<T>({part.rows, whole, part.depth}, depth, a.from(i, 0),
                         {b.data + j, b.row_stride, width}, result.from(i, j));
    }
    part.columns -= whole;
    if (part.columns == 0) return;
    method(part, a.from(i, 0), b.from(0, j + whole), result.from(i, j + whole));
  });
}

template void multiply(ProductSize, MatrixView<float>, MatrixView<float>, float*, int64_t, bool);
template void multiply(ProductSize, MatrixView<double>, MatrixView<double>, double*, int64_t, bool);
template void multiply(ProductSize, MatrixView<uint32_t>, MatrixView<uint32_t>, uint32_t*, int64_t,
                       bool);
template void multiply(ProductSize, MatrixView<uint64_t>, MatrixView<uint64_t>, uint64_t*, int64_t,
                       bool);

}  // namespace onnxrun::ops
