#include "ops/nn/window_reduction.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/nn/window_reduction_simd.h"
#include "ops/support/row_statistics.h"
#include "ops/support/tile.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

void column_maxima(const Rows<double>& rows, double* maxima) {
  std::copy_n(rows.first, rows.width, maxima);
  for (int64_t row = 1; row < rows.count; ++row) {
    const double* next = rows.first + row * rows.step;
    for (int64_t i = 0; i < rows.width; ++i) {
      if (next[i] > maxima[i] || std::isnan(next[i])) maxima[i] = next[i];
    }
  }
}

void column_means(const Rows<double>& rows, double divisor, double* means) {
  std::fill_n(means, rows.width, 0.0);
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t i = 0; i < rows.width; ++i) means[i] += rows.first[row * rows.step + i];
  }
  for (int64_t i = 0; i < rows.width; ++i) means[i] /= divisor;
}

template <class Byte>
  requires(sizeof(Byte) == 1)
void column_maxima(Rows<Byte> rows, Byte* __restrict maxima) {
  std::copy_n(rows.first, rows.width, maxima);
  for (int64_t row = 1; row < rows.count; ++row) {
    for (int64_t i = 0; i < rows.width; ++i)
      maxima[i] = std::max(maxima[i], rows.first[row * rows.step + i]);
  }
}

using ops::column_maxima;
using ops::column_means;

// What a window gives that holds no pixel.
template <class T>
T of_nothing(Pooling pooling) {
  if constexpr (std::is_integral_v<T>)
    return std::numeric_limits<T>::min();
  else
    return pooling == Pooling::Max ? -INFINITY : pooling == Pooling::Mean ? NAN : 0;
}

// Pools images of shape [D1, ..., Dn, depth]. One position of an axis reduces its taps to a slab of
// the remaining axes, which is still in cache when the next axis pools it.
template <class T>
class Pooler {
 public:
  Pooler(const Window& window, int64_t depth, Pooling pooling)
      : window_(window), pooling_(pooling), slabs_(window.size()) {
    Shape pixels{depth}, positions{depth};
    for (size_t axis = window.size(); axis-- > 0;) {
      slabs_[axis] = {element_count(pixels), element_count(positions)};
      scratch_size_ += slabs_[axis].pixels;
      pixels.push_back(window[axis].pixels);
      positions.push_back(window[axis].positions);
    }
  }

  void run(const T* x, int64_t images, T* y) const {
    const WindowAxis& first = window_.front();
    const Slab slab = slabs_.front();
    if (window_.size() == 1 && slab.pixels == 1 && first.positions == 1 &&
        first.taps == first.pixels && first.before == 0 &&
        first.dilation == 1) {  // Each image is one window.
      return parallel_for(images, first.taps,
                          [&, by = divisor(first, 0, {0, first.taps})](int64_t begin, int64_t end) {
                            for (int64_t i = begin; i < end; ++i)
                              reduce({x + i * first.taps, first.taps, 1, 1}, by, y + i);
                          });
    }
    const int64_t cost = slab.pixels * std::min(first.taps, first.pixels) + slab.positions;
    parallel_for(images * first.positions, cost, [&](int64_t begin, int64_t end) {
      Tensor scratch = Tensor::uninitialized(dtype_of<T>, {scratch_size_});
      for (int64_t image = begin / first.positions; image * first.positions < end; ++image) {
        const int64_t start = image * first.positions;
        pool_axis(0, {std::max<int64_t>(begin - start, 0), std::min(end - start, first.positions)},
                  x + image * first.pixels * slab.pixels, y + start * slab.positions,
                  scratch.data<T>());
      }
    });
  }

 private:
  // The elements behind one index of an axis.
  struct Slab {
    int64_t pixels, positions;
  };

  void pool_axis(size_t index, Interval positions, const T* x, T* y, T* scratch) const {
    const WindowAxis& axis = window_[index];
    const Slab slab = slabs_[index];
    const bool is_last = index + 1 == window_.size();
    const Interval whole = is_last ? pool_line(axis, slab.pixels, positions, x, y)
                                   : Interval{positions.end, positions.end};
    for (const Interval part :
         {Interval{positions.begin, whole.begin}, {whole.end, positions.end}}) {
      for (int64_t position = part.begin; position < part.end; ++position) {
        const Interval taps = axis.taps_on_image(position);
        T* target = y + position * slab.positions;
        if (taps.count() == 0) {
          std::fill_n(target, slab.positions, of_nothing<T>(pooling_));
          continue;
        }
        const T* first = x + axis.pixel(position, taps.begin) * slab.pixels;
        const int64_t step = taps.count() > 1 ? axis.dilation * slab.pixels : 0;
        reduce({first, taps.count(), step, slab.pixels}, divisor(axis, position, taps),
               is_last ? target : scratch);
        if (!is_last)
          pool_axis(index + 1, {0, window_[index + 1].positions}, scratch, target,
                    scratch + slab.pixels);
      }
    }
  }

  // Where windows lie wholly on a line, the line shifted by each tap is a row, and each pixel that
  // a window starts on is a column. Returns the positions that it has pooled so.
  Interval pool_line(const WindowAxis& axis, int64_t depth, Interval positions, const T* x,
                     T* y) const {
    constexpr int64_t kWidth = 2048, kMostSkipped = 48, kLongestStride = 8;
    const int64_t begin = std::max(positions.begin, axis.positions_on_image(0).begin);
    const int64_t end = std::min(positions.end, axis.positions_on_image(axis.taps - 1).end);
    if (end - begin < 2 || axis.stride > kLongestStride || (axis.stride - 1) * depth > kMostSkipped)
      return {positions.end, positions.end};
    const double by = divisor(axis, begin, {0, axis.taps});
    const auto reduce_from = [&](int64_t first, int64_t count, T* to) {
      reduce({x + axis.pixel(first, 0) * depth, axis.taps,
              axis.taps > 1 ? axis.dilation * depth : 0, ((count - 1) * axis.stride + 1) * depth},
             by, to);
    };
    if (axis.stride == 1) {
      reduce_from(begin, end - begin, y + begin * depth);
      return {begin, end};
    }
    std::array<T, kWidth> columns;
    const int64_t most = kWidth / axis.stride / depth;
    Tile tile{std::min(most, end - begin), depth, {axis.stride * depth, 1}, {depth, 1}};
    if (depth == 1) tile = {1, tile.rows, {0, axis.stride}, {0, 1}};
    const TileCopier pick = tile_copier(dtype_of<T>, tile);
    for (int64_t first = begin; first < end; first += most) {
      const int64_t count = (depth == 1 ? tile.columns : tile.rows) = std::min(end - first, most);
      reduce_from(first, count, columns.data());
      pick(tile, columns.data(), y + first * depth);
    }
    return {begin, end};
  }

  double divisor(const WindowAxis& axis, int64_t position, Interval taps) const {
    if (pooling_ == Pooling::MeanWithPadding) taps = axis.taps_on_padded_image(position);
    return pooling_ == Pooling::Sum ? 1 : static_cast<double>(taps.count());
  }

  void reduce(const Rows<T>& rows, double by, T* result) const {
    if constexpr (std::is_same_v<T, float>) {
      if (rows.width == 1 && rows.step == 1 && rows.count >= 16) {
        *result = pooling_ == Pooling::Max ? largest_of(rows.first, rows.count)
                                           : static_cast<T>(sum_of(rows.first, rows.count) / by);
        return;
      }
    }
    if (pooling_ == Pooling::Max) {
      column_maxima(rows, result);
    } else if constexpr (std::is_floating_point_v<T>) {
      column_means(rows, by, result);
    }
  }

  const Window& window_;
  Pooling pooling_;
  std::vector<Slab> slabs_;
  int64_t scratch_size_ = 0;
};

}  // namespace

Tensor reduce_windows(const Tensor& x, Channels layout, const Window& window, Pooling pooling) {
  Images images = images_of(x, slot("X"), layout);
  // Starting a short line costs more than moving its pixels.
  constexpr int64_t kShortLine = 96, kManyChannels = 16;
  if (layout == Channels::First && images.channels >= kManyChannels && x.size() > 0 &&
      window.back().pixels < kShortLine && count_of(window, &WindowAxis::positions) > 1)
    return to_channels_first(reduce_windows(to_channels_last(x), Channels::Last, window, pooling));
  images.spatial = lengths(window, &WindowAxis::positions);
  Tensor y = Tensor::uninitialized(x.dtype(), images.shape(layout));
  if (y.size() == 0) return y;
  const int64_t depth = layout == Channels::Last ? images.channels : 1;
  dispatch(kFloats + TypeList<int8_t, uint8_t>(), x.dtype(), [&]<class T>() {
    if (x.size() == 0) {
      std::ranges::fill(y.values<T>(), of_nothing<T>(pooling));
      return;
    }
    Pooler<T>(window, depth, pooling)
        .run(x.data<T>(), images.batch * images.channels / depth, y.data<T>());
  });
  return y;
}

}  // namespace onnxrun::ops
