#include "ops/quantize/block_matrix.h"

#include <algorithm>
#include <cstring>

#include "ops/linear/blocks.h"
#include "ops/support/strided.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {

// A tensor's bytes as [columns][32-bit words], turned into panels.
struct BlockMatrix::WordPanels {
  WordPanels(Weight::Source& source, int64_t count)
      : dtype(source.tensor.dtype()),
        columns(count),
        words(static_cast<int64_t>(source.tensor.byte_size()) / 4 / columns),
        panels(Tensor::uninitialized(DType::UInt32, {ceil_divide(columns, width), words, width})) {
    std::fill_n(panels.data<uint32_t>() + panels.size() - words * width, words * width, 0);
    for (int64_t j = 0; j < columns; ++j) {
      const char* from = static_cast<const char*>(source.tensor.raw()) + j * words * 4;
      uint32_t* to = panels.data<uint32_t>() + place_of(j);
      for (int64_t k = 0; k < words; ++k) std::memcpy(to + k * width, from + k * 4, 4);
      source.done_with(j * words * 4);
    }
  }

  Tensor restore() const {
    Tensor elements =
        Tensor::uninitialized(dtype, {columns * words * 4 / static_cast<int64_t>(size_of(dtype))});
    auto* next = static_cast<uint32_t*>(elements.raw());
    for (int64_t j = 0; j < columns; ++j) {
      const uint32_t* from = panels.data<uint32_t>() + place_of(j);
      for (int64_t k = 0; k < words; ++k) *next++ = from[k * width];
    }
    return elements;
  }

  int64_t place_of(int64_t column) const { return column / width * words * width + column % width; }

  DType dtype;
  int64_t columns, words, width = panel_width<uint32_t>();
  Tensor panels;
};

BlockMatrix::BlockMatrix(Sizes sizes, const Weight& codes, const Weight& scales,
                         const Weight& zeros)
    : sizes_(sizes) {
  const auto pack = [&](const Weight& weight) {
    return weight.form<WordPanels>(cat(sizes.columns), [&](Weight::Source& source) {
      return WordPanels(source, sizes.columns);
    });
  };
  codes_ = pack(codes);
  scales_ = pack(scales);
  if (zeros) zeros_ = pack(zeros);
}

Tensor BlockMatrix::multiply(const Tensor& a, const Tensor* bias, bool may_round) const {
  const auto floats = [](const WordPanels* form) {
    return form ? static_cast<const float*>(form->panels.raw()) : nullptr;
  };
  const BlockPanels b{codes_->panels.data<uint32_t>(),
                      floats(scales_.get()),
                      floats(zeros_.get()),
                      sizes_.bits,
                      sizes_.block_size,
                      sizes_.blocks()};
  const int64_t rows = a.size() / sizes_.depth, depth = b.blocks * b.block_size;
  Shape shape = a.shape();
  shape.back() = sizes_.columns;
  Tensor y = Tensor::uninitialized(DType::Float32, std::move(shape));
  if (rows == 0) return y;
  Tensor x = a;
  if (depth != sizes_.depth) {
    x = Tensor::zeros(DType::Float32, {rows, depth});
    copy_block({rows, sizes_.depth}, a, {0, {sizes_.depth, 1}}, x, {0, {depth, 1}});
  }

  const int64_t steps = 2 * depth / std::min(b.block_size, kRunLength);
  Tensor rounded = Tensor::uninitialized(DType::Float32, {may_round ? rows : 0, depth / 4 + steps});
  const auto bytes_from = [&, first = rounded.data<float>()](int64_t row) {
    return ByteRows{reinterpret_cast<int8_t*>(first + rows * steps) + row * depth,
                    first + row * steps};
  };
  parallel_for(may_round ? rows : 0, 2 * depth, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      quantize_blocks(x.data<float>() + i * depth, b, bytes_from(i));
  });

  const Destination<float> c{y.data<float>(), sizes_.columns, bias ? bias->data<float>() : nullptr};
  share_out(
      {rows, sizes_.columns, depth}, codes_->width, [&](int64_t top, int64_t j, ProductSize part) {
        // A multiple of every tile's height.
        const int64_t height =
            ceil_divide(block_rows(part.rows, depth, may_round ? 1 : 4), 12) * 12;
        for (int64_t i = top; i < top + part.rows; i += height) {
          const int64_t count = std::min(height, top + part.rows - i);
          may_round ? multiply_blocks(count, part.columns, bytes_from(i), b.from(j), c.from(i, j))
                    : multiply_blocks(count, part.columns, x.data<float>() + i * depth, b.from(j),
                                      c.from(i, j));
        }
      });
  return y;
}

Tensor unpack_codes(const Tensor& packed, int64_t bits, int64_t count) {
  Shape shape = packed.shape();
  const int64_t bytes = std::exchange(shape.back(), count);
  Tensor codes = Tensor::uninitialized(DType::UInt8, std::move(shape));
  const auto* from = packed.data<uint8_t>();
  for (auto *to = codes.data<uint8_t>(), *end = to + codes.size(); to != end; from += bytes) {
    for (int64_t bit = 0; bit < count * bits; bit += bits)
      *to++ = from[bit / 8] >> bit % 8 & ((1 << bits) - 1);
  }
  return codes;
}

}  // namespace onnxrun::ops
