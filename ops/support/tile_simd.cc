#include <algorithm>

#include "ops/support/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/support/tile_simd.cc"
#include <hwy/foreach_target.h>

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {
namespace {

// A square in each block.
template <class D, class T>
HWY_INLINE void transpose_blocks(D d, const T* from, int64_t from_step, T* to, int64_t to_step) {
  constexpr int kSide = 16 / sizeof(T);
  hn::Vec<D> lines[kSide];
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i)
    lines[i] = load_blocks(d, [=](int block) { return from + (block * kSide + i) * from_step; });
  transpose_in_blocks(d, lines);
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) hn::StoreU(lines[i], d, to + i * to_step);
}

template <class D, class T>
bool transpose_squares(D d, Tile tile, const T* from, T* to) {
  constexpr int64_t kLanes = HWY_MAX_LANES_D(D), kSide = 16 / sizeof(T);
  if (tile.rows < kSide) return false;
  if (tile.columns < kLanes) {
    if constexpr (kLanes > kSide) return transpose_squares(hn::Half<D>(), tile, from, to);
    return false;
  }
  cover(tile.rows, kSide, [&](int64_t row) HWY_ATTR {
    cover(tile.columns, kLanes, [&](int64_t column) HWY_ATTR {
      transpose_blocks(d, from + column * tile.from.column + row, tile.from.column,
                       to + row * tile.to.row + column, tile.to.row);
    });
  });
  return true;
}

// Planes become pixels.
template <class D, class T>
void interleave(D d, Tile tile, const T* from, T* to) {
  cover(tile.rows, hn::Lanes(d), [&](int64_t at) HWY_ATTR {
    const auto plane = [&](int i)
                           HWY_ATTR { return hn::LoadU(d, from + i * tile.from.column + at); };
    if (tile.columns == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), d, to + 2 * at);
    } else if (tile.columns == 3) {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, to + 3 * at);
    } else {
      hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), d, to + 4 * at);
    }
  });
}

template <class D, class T>
void deinterleave(D d, Tile tile, const T* from, T* to) {
  cover(tile.columns, hn::Lanes(d), [&](int64_t at) HWY_ATTR {
    hn::Vec<D> planes[4];
    if (tile.rows == 2) {
      hn::LoadInterleaved2(d, from + 2 * at, planes[0], planes[1]);
    } else if (tile.rows == 3) {
      hn::LoadInterleaved3(d, from + 3 * at, planes[0], planes[1], planes[2]);
    } else {
      hn::LoadInterleaved4(d, from + 4 * at, planes[0], planes[1], planes[2], planes[3]);
    }
    for (int64_t i = 0; i < std::min<int64_t>(tile.rows, 4); ++i)
      hn::StoreU(planes[i], d, to + i * tile.to.row + at);
  });
}

template <class T>
bool transpose_pixels(Tile tile, const T* from, T* to) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const auto is_pixel = [](int64_t channels, int64_t step) {
    return channels >= 2 && channels <= 4 && step == channels;
  };
  if (is_pixel(tile.columns, tile.to.row) && tile.rows >= lanes) {
    interleave(d, tile, from, to);
    return true;
  }
  if (is_pixel(tile.rows, tile.from.column) && tile.columns >= lanes) {
    deinterleave(d, tile, from, to);
    return true;
  }
  return false;
}

template <class T>
bool transpose_any(const Tile& tile, const T* from, T* to) {
  return transpose_pixels(tile, from, to) ||
         transpose_squares(hn::ScalableTag<T>(), tile, from, to);
}

}  // namespace
}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops {

template <class T>
bool transpose_with_vectors(const Tile& tile, const T* from, T* to) {
  HWY_EXPORT_T(table, transpose_any<T>);
  return HWY_DYNAMIC_DISPATCH_T(table)(tile, from, to);
}

template bool transpose_with_vectors(const Tile&, const uint8_t*, uint8_t*);
template bool transpose_with_vectors(const Tile&, const uint16_t*, uint16_t*);
template bool transpose_with_vectors(const Tile&, const uint32_t*, uint32_t*);

}  // namespace onnxrun::ops
#endif
