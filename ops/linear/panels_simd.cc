#include <algorithm>
#include <bit>

#include "ops/linear/panels.h"
#include "ops/support/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/linear/panels_simd.cc"
#include <hwy/foreach_target.h>
// The order matters.
#include <hwy/highway.h>

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

// A single row takes several panels at once, or each sum would wait for the one before.
constexpr int kWidePanels = 4;
constexpr int64_t kCacheLine = 64;

// Memory that is asked for a little at each term. In bursts, the requests would stall the sums.
struct Fetch {
  const void* start;
  int64_t offset = 0, step = 0;
};

int64_t panel_bytes_here() { return kPanelVectors * hn::Lanes(hn::ScalableTag<uint32_t>()) * 4; }

template <class Vector, class T>
HWY_INLINE Vector bounded(Vector sum, const Bounds<T>& bounds) {
  if constexpr (std::is_same_v<T, float>) return at_most(at_least(sum, bounds.low), bounds.high);
  return sum;
}

template <bool kKeepsRegister, class Vector>
HWY_INLINE void add_product(Vector a, Vector b, Vector& sum) {
#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  // With a choice of three forms, GCC moves the sums between registers, and spills one.
  if constexpr (kKeepsRegister) {
    asm("vfmadd231ps %1, %2, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
    return;
  }
#endif
  sum = hn::MulAdd(a, b, sum);
}

// kRows by kVectors of the result, summed in registers.
template <int kRows, int kVectors, class T>
HWY_NOINLINE void tile(int64_t depth, const MatrixView<T>& a, const Panels<T>& b,
                       const Destination<T>& c, const Fetch& fetch) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> sums[kRows][kVectors], right[kVectors];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  constexpr bool kIsTall = std::is_same_v<T, float> && kRows >= 4 && HWY_MAX_BYTES > 16;
  const T* rows[kRows];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows; ++i) rows[i] = a.data + i * a.row_stride;
  const auto add_term = [&](int64_t column, const T* row) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      right[v] = hn::LoadU(d, row + v / kPanelVectors * b.panel_stride + v % kPanelVectors * lanes);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kRows; ++i) {
      const auto left = hn::Set(d, rows[i][column]);
      HWY_UNROLL(16)
      for (int v = 0; v < kVectors; ++v) add_product<kIsTall>(left, right[v], sums[i][v]);
    }
  };
  int64_t k = 0;
  auto [wanted, offset, step] = fetch;
  // A tall tile does less counting, which tells when another thread shares the core.
  if constexpr (kIsTall) {
    constexpr int kTerms = 4;
    const int64_t width = kPanelVectors * lanes;
    if (a.column_stride == 1 && b.row_stride == width) {
      for (; k + kTerms <= depth; k += kTerms, offset += kTerms * step) {
        prefetch<Cache::Second>(wanted, offset);
        if (HWY_UNLIKELY(step * kTerms > kCacheLine)) {
          for (int t = 1; t < kTerms; ++t) prefetch<Cache::Second>(wanted, offset + t * kCacheLine);
        }
        HWY_UNROLL(4)
        for (int t = 0; t < kTerms; ++t) add_term(k + t, b.data + (k + t) * width);
      }
    }
  }
  for (; k < depth; ++k, offset += step) {
    prefetch<Cache::Second>(wanted, offset);
    add_term(k * a.column_stride, b.data + k * b.row_stride);
  }

  const auto for_each_sum = [&](auto visit) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(16)
    for (int n = 0; n < kRows * kVectors; ++n)
      visit(sums[n / kVectors][n % kVectors], n / kVectors, n % kVectors * lanes);
  };
  const Destination<T> to = c;
  if (to.accumulates)
    for_each_sum([&](auto& sum, int64_t i, int64_t j) HWY_ATTR {
      sum = hn::Add(sum, hn::LoadU(d, to.data + i * to.row_stride + j));
    });
  if (to.bias)
    for_each_sum([&](auto& sum, int64_t /*i*/, int64_t j)
                     HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, to.bias + j)); });
  if (to.bounds)
    for_each_sum([&](auto& sum, int64_t /*i*/, int64_t /*j*/)
                     HWY_ATTR { sum = bounded(sum, *to.bounds); });
  for_each_sum([&](auto& sum, int64_t i, int64_t j)
                   HWY_ATTR { hn::StoreU(sum, d, to.data + i * to.row_stride + j); });
}

// Plain integers are rare, and not worth compiling a tile of each height for.
template <class T>
constexpr int kTallest = std::is_integral_v<T> ? 2 : kTileRows;

template <int kRows, int kVectors, class T, class... Arguments>
HWY_INLINE void tile_of_height(int64_t rows, const Arguments&... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_of_height<kRows - 1, kVectors, T>(rows, arguments...);
  }
  tile<kRows, kVectors, T>(arguments...);
}

// A tile that ends within a vector goes through a buffer.
template <int kVectors, class T>
HWY_INLINE void ragged_tile(ProductSize size, const MatrixView<T>& a, const Panels<T>& b,
                            const Destination<T>& c, const Fetch& fetch) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d), width = kVectors * lanes;
  HWY_ALIGN T whole[kTileRows * kVectors * HWY_MAX_BYTES / sizeof(T)];
  tile_of_height<kTallest<T>, kVectors, T>(
      size.rows, size.depth, a, b, size.columns == width ? c : Destination<T>{whole, width}, fetch);
  for (int64_t j = 0; size.columns < width && j < size.columns; j += lanes) {
    const auto count = static_cast<size_t>(std::min(lanes, size.columns - j));
    for (int64_t i = 0; i < size.rows; ++i) {
      T* target = c.data + i * c.row_stride + j;
      auto sum = hn::Load(d, whole + i * width + j);
      if (c.accumulates) sum = hn::Add(sum, hn::LoadN(d, target, count));
      if (c.bias) sum = hn::Add(sum, hn::LoadN(d, c.bias + j, count));
      hn::StoreN(c.bounds ? bounded(sum, *c.bounds) : sum, d, target, count);
    }
  }
}

// All rows by one panel, which stays in the first cache. Meanwhile `next` is fetched from memory.
template <class T>
void multiply_panel(ProductSize size, MatrixView<T> a, const Panels<T>& b, std::span<const T> next,
                    Destination<T> c) {
  const int64_t width = panel_bytes_here() / sizeof(T);
  const int64_t terms =
      (size.rows + kTallest<T> - 1) / kTallest<T> * std::max<int64_t>(size.depth, 1);
  Fetch fetch{next.empty() ? b.data : next.data(), 0,
              std::min<int64_t>((next.size_bytes() + terms - 1) / terms, kCacheLine)};
  for (int64_t i = 0; i < size.rows; fetch.offset += size.depth * fetch.step) {
    // Two tiles of middling height keep the multipliers busier than a tall one and a flat one.
    const int64_t left = size.rows - i;
    const int64_t rows = left >= 2 * kTallest<T> ? kTallest<T>
                         : left > kTallest<T>    ? (left + 1) / 2
                                                 : left;
    const MatrixView<T> strip{a.data + i * a.row_stride, a.row_stride, a.column_stride};
    if (std::is_floating_point_v<T> && 2 * size.columns <= width) {
      ragged_tile<std::is_floating_point_v<T> ? 1 : 2>({rows, size.columns, size.depth}, strip, b,
                                                       c.from(i, 0), fetch);
    } else {
      ragged_tile<2>({rows, size.columns, size.depth}, strip, b, c.from(i, 0), fetch);
    }
    i += rows;
  }
}

template <class T>
void multiply_panels_here(ProductSize size, MatrixView<T> a, Panels<T> b, Destination<T> c) {
  const int64_t width = panel_bytes_here() / sizeof(T);
  int64_t j = 0;
  for (; size.rows == 1 && j + kWidePanels * width <= size.columns; j += kWidePanels * width) {
    tile<1, kWidePanels * kPanelVectors>(size.depth, a, b, c.from(0, j), {b.data});
    b.data += kWidePanels * b.panel_stride;
  }
  for (; j < size.columns; j += width, b.data += b.panel_stride) {
    const size_t share = b.wanted_next.size() / ((size.columns + width - 1) / width);
    std::span<const T> next = b.wanted_next.subspan(j / width * share, share);
    if (share == 0 && b.row_stride == width)
      next = {b.data + b.panel_stride, static_cast<size_t>(b.panel_stride)};
    multiply_panel<T>({size.rows, std::min(width, size.columns - j), size.depth}, a, b, next,
                      c.from(0, j));
  }
}

// The floats that a vector of stored elements stands for, in the columns from `column` on.
template <class Stored>
HWY_INLINE auto widened(const Stored* from, const ColumnScales& scales, int64_t column) {
  const hn::ScalableTag<float> d;
  const auto stored = hn::LoadU(hn::Rebind<Stored, decltype(d)>(), from);
  if constexpr (sizeof(Stored) == 2) {
    return hn::PromoteTo(d, stored);
  } else {
    const auto whole = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<decltype(d)>(), stored));
    return hn::Mul(hn::Sub(whole, hn::LoadU(d, scales.zero + column)),
                   hn::LoadU(d, scales.scale + column));
  }
}

// One row has no use for a panel twice, so each vector is widened in a register.
template <class Stored>
void multiply_row_narrow(int64_t depth, MatrixView<float> a, const Stored* b, ColumnScales scales,
                         Destination<float> c) {
  constexpr int kVectors = kWidePanels * kPanelVectors;
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d), width = kPanelVectors * lanes;
  hn::Vec<decltype(d)> sums[kVectors];
  HWY_UNROLL(16)
  for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k, b += width) {
    const auto left = hn::Set(d, a.data[k * a.column_stride]);
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      const Stored* right = b + v / kPanelVectors * depth * width + v % kPanelVectors * lanes;
      sums[v] = hn::MulAdd(left, widened(right, scales, v * lanes), sums[v]);
    }
  }
  HWY_UNROLL(16)
  for (int v = 0; v < kVectors; ++v) {
    if (c.accumulates) sums[v] = hn::Add(sums[v], hn::LoadU(d, c.data + v * lanes));
    if (c.bias) sums[v] = hn::Add(sums[v], hn::LoadU(d, c.bias + v * lanes));
    hn::StoreU(sums[v], d, c.data + v * lanes);
  }
}

template <class Stored>
void multiply_narrow(ProductSize size, MatrixView<float> a, const void* panels, ColumnScales scales,
                     Destination<float> c) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d), width = kPanelVectors * lanes;
  const auto* b = static_cast<const Stored*>(panels);
  int64_t j = 0;
  for (; size.rows == 1 && j + kWidePanels * width <= size.columns; j += kWidePanels * width)
    multiply_row_narrow(size.depth, a, b + j * size.depth, scales.from(j), c.from(0, j));
  HWY_ALIGN float panel[kBlockDepth * kPanelVectors * HWY_MAX_BYTES / sizeof(float)];
  for (; j < size.columns; j += width) {
    for (int64_t at = 0; at < size.depth * width; at += width) {
      for (int64_t v = 0; v < width; v += lanes)
        hn::Store(widened(b + j * size.depth + at + v, scales, j + v), d, panel + at + v);
    }
    multiply_panel<float>({size.rows, std::min(width, size.columns - j), size.depth}, a,
                          {panel, width, 0}, {}, c.from(0, j));
  }
}

void multiply_narrow_here(ProductSize size, MatrixView<float> a, DType dtype, const void* b,
                          ColumnScales scales, Destination<float> c) {
  switch (dtype) {
    case DType::Float16: return multiply_narrow<hwy::float16_t>(size, a, b, scales, c);
    case DType::BFloat16: return multiply_narrow<hwy::bfloat16_t>(size, a, b, scales, c);
    case DType::Int8: return multiply_narrow<int8_t>(size, a, b, scales, c);
    default: return multiply_narrow<uint8_t>(size, a, b, scales, c);
  }
}

template <int kRows, class T>
void dot_rows(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c) {
  if constexpr (kRows > 1) {
    if (size.rows < kRows) return dot_rows<kRows - 1>(size, a, b, c);
  }
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t j = 0; j < size.columns; ++j) {
    const T* column = b.data + j * b.column_stride;
    hn::Vec<decltype(d)> even[kRows], odd[kRows];
    for (int i = 0; i < kRows; ++i) even[i] = odd[i] = hn::Zero(d);
    int64_t k = 0;
    for (; k + 2 * lanes <= size.depth; k += 2 * lanes) {
      prefetch(column + k, kReadAhead);
      const auto first = hn::LoadU(d, column + k), second = hn::LoadU(d, column + k + lanes);
      HWY_UNROLL(4)
      for (int i = 0; i < kRows; ++i) {
        const T* row = a.data + i * a.row_stride + k;
        even[i] = hn::MulAdd(hn::LoadU(d, row), first, even[i]);
        odd[i] = hn::MulAdd(hn::LoadU(d, row + lanes), second, odd[i]);
      }
    }
    for (; k < size.depth; k += lanes) {
      const auto count = static_cast<size_t>(std::min(lanes, size.depth - k));
      const auto rest = hn::LoadN(d, column + k, count);
      HWY_UNROLL(4)
      for (int i = 0; i < kRows; ++i)
        even[i] = hn::MulAdd(hn::LoadN(d, a.data + i * a.row_stride + k, count), rest, even[i]);
    }
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) c.store(i, j, hn::ReduceSum(d, hn::Add(even[i], odd[i])));
  }
}

template <class T>
void multiply_by_dots_here(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c) {
  for (int64_t i = 0; i < size.rows; i += kDotRows)
    dot_rows<kDotRows>({size.rows - i, size.columns, size.depth}, a.from(i, 0), b, c.from(i, 0));
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

HWY_EXPORT(panel_bytes_here);
int64_t panel_bytes() { return HWY_DYNAMIC_DISPATCH(panel_bytes_here)(); }

template <class T>
void multiply_panels(ProductSize size, MatrixView<T> a, Panels<T> b, Destination<T> c) {
  HWY_EXPORT_T(table, multiply_panels_here<T>);
  HWY_DYNAMIC_DISPATCH_T(table)(size, a, b, c);
}

HWY_EXPORT(multiply_narrow_here);
void multiply_narrow_panels(ProductSize size, MatrixView<float> a, DType dtype, const void* b,
                            ColumnScales scales, Destination<float> c) {
  HWY_DYNAMIC_DISPATCH(multiply_narrow_here)(size, a, dtype, b, scales, c);
}

template <class T>
void multiply_by_dots(ProductSize size, MatrixView<T> a, MatrixView<T> b, Destination<T> c) {
  HWY_EXPORT_T(table, multiply_by_dots_here<T>);
  HWY_DYNAMIC_DISPATCH_T(table)(size, a, b, c);
}

template void multiply_panels(ProductSize, MatrixView<float>, Panels<float>, Destination<float>);
template void multiply_panels(ProductSize, MatrixView<double>, Panels<double>, Destination<double>);
template void multiply_panels(ProductSize, MatrixView<uint32_t>, Panels<uint32_t>,
                              Destination<uint32_t>);
template void multiply_panels(ProductSize, MatrixView<uint64_t>, Panels<uint64_t>,
                              Destination<uint64_t>);
template void multiply_by_dots(ProductSize, MatrixView<float>, MatrixView<float>,
                               Destination<float>);
template void multiply_by_dots(ProductSize, MatrixView<double>, MatrixView<double>,
                               Destination<double>);

}  // namespace onnxrun::ops
#endif
