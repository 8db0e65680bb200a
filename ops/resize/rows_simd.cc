#include <algorithm>
#include <array>

#include "ops/resize/rows.h"
#include "ops/support/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/resize/rows_simd.cc"
#include <hwy/foreach_target.h>

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::resize::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const uint8_t* from) {
  return hn::ConvertTo(
      d, hn::PromoteTo(hn::Rebind<int32_t, D>(), hn::LoadU(hn::Rebind<uint8_t, D>(), from)));
}

// Rows at a fixed distance, indexed like an array of pointers.
template <class T>
struct SpacedRows {
  const T* first;
  int64_t stride;
  const T* operator[](int64_t row) const { return first + row * stride; }
};

// Calls body(count), with a compile-time constant for the counts of plain linear and cubic: its
// loop over the taps then unrolls, and the weights stay in registers.
template <class Body>
HWY_INLINE void with_count(int64_t count, const Body& body) {
  if (count == 2) return body(std::integral_constant<int64_t, 2>());
  if (count == 4) return body(std::integral_constant<int64_t, 4>());
  body(count);
}

template <class D, class T, class Rows>
HWY_INLINE hn::Vec<D> blend_vector(D d, Rows rows, const T* weights, int64_t count, int64_t at) {
  auto sum = hn::Mul(hn::Set(d, weights[0]), load(d, rows[0] + at));
  for (int64_t t = 1; t < count; ++t)
    sum = hn::MulAdd(hn::Set(d, weights[t]), load(d, rows[t] + at), sum);
  return sum;
}

// Four sums side by side: one long one would wait on each addition in turn.
template <class D, class T>
HWY_INLINE hn::Vec<D> blend_many(D d, SpacedRows<T> rows, const T* weights, int64_t count) {
  auto a = hn::Zero(d), b = a, c = a, e = a;
  int64_t t = 0;
  for (; t + 4 <= count; t += 4) {
    a = hn::MulAdd(hn::Set(d, weights[t]), load(d, rows[t]), a);
    b = hn::MulAdd(hn::Set(d, weights[t + 1]), load(d, rows[t + 1]), b);
    c = hn::MulAdd(hn::Set(d, weights[t + 2]), load(d, rows[t + 2]), c);
    e = hn::MulAdd(hn::Set(d, weights[t + 3]), load(d, rows[t + 3]), e);
  }
  for (; t < count; ++t) a = hn::MulAdd(hn::Set(d, weights[t]), load(d, rows[t]), a);
  return hn::Add(hn::Add(a, b), hn::Add(c, e));
}

template <class T, class Rows>
HWY_INLINE void blend_scalars(Rows rows, const T* weights, int64_t count, T* out, int64_t length) {
  const hn::CappedTag<T, 1> d;
  for (int64_t i = 0; i < length; ++i)
    hn::StoreU(blend_vector(d, rows, weights, count, i), d, out + i);
}

template <class T, class Rows>
HWY_NOINLINE void blend(Rows rows, const T* weights, int64_t count, T* out, int64_t length) {
  const hn::ScalableTag<T> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  if (length < n) return blend_scalars(rows, weights, count, out, length);
  int64_t i = 0;
  for (; i + 4 * n <= length; i += 4 * n) {
    auto weight = hn::Set(d, weights[0]);
    const auto* row = rows[0] + i;
    // In a reduction, the last rows are those that no earlier output has read.
    for (int64_t t = count / 2; t < count; ++t) {
      for (int64_t at = 0; at < 4 * n; at += 64 / sizeof(*row))
        prefetch(rows[t] + i + at, kReadAhead / 8);
    }
    auto a = hn::Mul(weight, load(d, row)), b = hn::Mul(weight, load(d, row + n));
    auto c = hn::Mul(weight, load(d, row + 2 * n)), e = hn::Mul(weight, load(d, row + 3 * n));
    for (int64_t t = 1; t < count; ++t) {
      weight = hn::Set(d, weights[t]);
      row = rows[t] + i;
      a = hn::MulAdd(weight, load(d, row), a);
      b = hn::MulAdd(weight, load(d, row + n), b);
      c = hn::MulAdd(weight, load(d, row + 2 * n), c);
      e = hn::MulAdd(weight, load(d, row + 3 * n), e);
    }
    hn::StoreU(a, d, out + i);
    hn::StoreU(b, d, out + i + n);
    hn::StoreU(c, d, out + i + 2 * n);
    hn::StoreU(e, d, out + i + 3 * n);
  }
  for (; i < length; i += n) {
    const int64_t at = std::min(i, length - n);
    hn::StoreU(blend_vector(d, rows, weights, count, at), d, out + at);
  }
}

// Output rows from a few taps, which stay in registers. The rows share their loads.
template <int64_t kOutputs, int64_t kCount, class T, class Rows>
HWY_INLINE void blend_few(Rows rows, const T* weights, int64_t stride, T* out, int64_t length) {
  const hn::ScalableTag<T> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  // Copied, so that the compiler knows that no store changes them.
  std::array<std::decay_t<decltype(rows[0])>, kCount> own_rows;
  std::array<T, kCount> first, second;
  for (int64_t t = 0; t < kCount; ++t) {
    own_rows[t] = rows[t], first[t] = weights[t], second[t] = weights[(kOutputs - 1) * stride + t];
  }
  const auto store = [&](int64_t at) HWY_ATTR {
    const auto above = blend_vector(d, own_rows.data(), first.data(), kCount, at);
    if constexpr (kOutputs == 2)
      hn::StoreU(blend_vector(d, own_rows.data(), second.data(), kCount, at), d, out + length + at);
    hn::StoreU(above, d, out + at);
  };
  // Past all the rows in hand, if they are short.
  const int64_t bytes = kOutputs * length * sizeof(T);
  const int64_t ahead = bytes <= 8 * kWriteAhead ? std::max(bytes, kWriteAhead) : kWriteAhead;
  int64_t i = 0;
  for (; i + 2 * n <= length; i += 2 * n) {
    for (int64_t row = 0; row < kOutputs; ++row) prefetch(out + row * length + i, ahead);
    store(i), store(i + n);
  }
  for (; i < length; i += n) store(std::min(i, length - n));
}

template <class T, class Rows>
HWY_INLINE void blend_all(Rows rows, const Blends<T>& blends, T* out, int64_t length) {
  const T* weights = blends.weights;
  const bool has_a_vector = length >= static_cast<int64_t>(hn::Lanes(hn::ScalableTag<T>()));
  with_count(has_a_vector ? blends.count : 0, [&]<class Count>(Count /*count*/) HWY_ATTR {
    for (int64_t left = blends.outputs, done = 0; left > 0;
         left -= done, weights += done * blends.stride, out += done * length) {
      done = 1;
      if constexpr (std::is_integral_v<Count>) {
        blend(rows, weights, blends.count, out, length);
      } else if (left == 1) {
        blend_few<1, Count::value>(rows, weights, 0, out, length);
      } else {
        blend_few<2, Count::value>(rows, weights, blends.stride, out, length);
        done = 2;
      }
    }
  });
}

// Pixels of many channels, and those at the ends of a row. Returns how many it has written.
template <class T>
HWY_NOINLINE int64_t blend_pixels(const Pass<T>& pass, int64_t j, SpacedRows<T> rows, T* out) {
  const Taps& taps = pass.taps;
  const Blends<T> blends{&pass.weights[j * taps.width], taps.count[j],
                         taps.alike(j, taps.length_out), taps.width};
  blend_all(rows, blends, out, rows.stride);
  return blends.outputs;
}

// Each block of 16 bytes in turn, so that it overwrites what the one before has too much.
template <class D>
HWY_INLINE void store_blocks(D d, hn::Vec<D> blocks, float* to, int64_t step) {
  if constexpr (HWY_MAX_LANES_D(D) <= 4) {
    hn::StoreU(blocks, d, to);
  } else {
    const hn::Half<D> half;
    store_blocks(half, hn::LowerHalf(half, blocks), to, step);
    store_blocks(half, hn::UpperHalf(half, blocks), to + HWY_MAX_LANES_D(D) / 8 * step, step);
  }
}

// Regular pixels of up to 4 channels, one to each block of a vector. Returns where it has stopped.
template <class Count>
HWY_NOINLINE int64_t resize_colours(const Pass<float>& pass, Count width, int64_t channels,
                                    int64_t j, const float* in, float* out) {
  using ops::HWY_NAMESPACE::load_blocks;
  const hn::ScalableTag<float> d;
  constexpr int64_t kPixels = HWY_MAX_LANES_D(decltype(d)) / 4;
  const int64_t* firsts = pass.taps.first.data();
  const float* weights = pass.weights.data() + j * width;
  for (const int64_t end = pass.regular_ends[j] - kPixels; j <= end;
       j += kPixels, weights += kPixels * width) {
    std::array<const float*, kPixels> windows;
    for (int pixel = 0; pixel < kPixels; ++pixel)
      windows[pixel] = in + firsts[j + pixel] * channels;
    auto sum = hn::Set(d, -0.0F);
    for (int64_t t = 0; t < width; t += 4) {
      const auto four =
          width == 4 ? hn::LoadU(d, weights)
                     : load_blocks(d, [=](int pixel) { return weights + pixel * width + t; });
      const auto add = [&](int64_t tap, hn::Vec<decltype(d)> weight) HWY_ATTR {
        if (tap < width)
          sum = hn::MulAdd(
              weight, load_blocks(d, [&](int pixel) { return windows[pixel] + tap * channels; }),
              sum);
      };
      add(t, hn::Broadcast<0>(four)), add(t + 1, hn::Broadcast<1>(four));
      add(t + 2, hn::Broadcast<2>(four)), add(t + 3, hn::Broadcast<3>(four));
    }
    store_blocks(d, sum, out + j * channels, channels);
  }
  return j;
}

// Vectors along the channels of each pixel.
template <class D, class T, class Count>
HWY_NOINLINE void resize_pixels(D d, const Pass<T>& pass, Count width, int64_t channels,
                                const T* in, T* out) {
  constexpr int64_t kManyTaps = 16;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  const int64_t *firsts = pass.taps.first.data(), *counts = pass.taps.count.data();
  const int64_t pixels = pass.taps.length_out;
  // A vector may spill into the pixels that follow, which are written later, but not past the row.
  const int64_t spill = (n - 1) / channels;
  const int64_t last_in = pass.taps.length_in - spill - width,
                end_out = channels <= n ? pixels - spill : 0;
  const T* const all_weights = pass.weights.data();
  for (int64_t j = 0; j < pixels;) {
    if constexpr (std::is_same_v<T, float> && HWY_MAX_BYTES > 16) {
      if (channels <= 4 && pass.regular_ends[j] - j >= 8 && (pass.is_finite || width < kManyTaps))
        j = resize_colours(pass, width, channels, j, in, out);
    }
    const SpacedRows<T> rows{in + firsts[j] * channels, channels};
    const T* weights = all_weights + j * width;
    T* pixel = out + j * channels;
    if (j >= end_out || firsts[j] > last_in) {
      j += blend_pixels(pass, j, rows, pixel);
    } else if (const int64_t count = counts[j++]; width >= kManyTaps) {
      hn::StoreU(blend_many(d, rows, weights, count), d, pixel);
    } else if (count == width) {
      hn::StoreU(blend_vector(d, rows, weights, width, 0), d, pixel);
      // So are most of the pixels that follow, and they need none of these tests.
      const int64_t end = pass.regular_ends[j];
      for (; j < end; ++j) {
        const SpacedRows<T> next{in + firsts[j] * channels, channels};
        hn::StoreU(blend_vector(d, next, all_weights + j * width, width, 0), d, out + j * channels);
      }
    } else {
      hn::StoreU(blend_vector(d, rows, weights, count, 0), d, pixel);
    }
  }
}

// Vectors along the outputs. Rows that are done together share the reading of the tables.
template <int64_t kRows, bool kOneLoad, bool kIsShort = false, class T, class Count>
HWY_NOINLINE void resize_by_shuffles(const Pass<T>& pass, Count width, const T* in, T* out) {
  const hn::ScalableTag<T> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  const int64_t length_in = pass.taps.length_in, length = pass.taps.length_out;
  const int64_t* loads = pass.shuffles.loads.data();
  const auto* lanes = pass.shuffles.lanes.data();
  const T* weights = pass.shuffles.weights.data();
  const auto store_next = [&](T* at) HWY_ATTR {
    std::array<hn::Vec<decltype(d)>, kRows> loaded, sums;
    sums.fill(hn::Set(d, -0.0F));
    for (int64_t t = 0; t < width; ++t, lanes += n, weights += n) {
      const T* from = t == 0 || !kOneLoad ? in + *loads++ : nullptr;
      const auto order = hn::SetTableIndices(d, lanes);
      for (int64_t row = 0; row < kRows; ++row) {
        if (t == 0 || !kOneLoad)
          loaded[row] = kIsShort ? hn::LoadN(d, from + row * length_in, length_in)
                                 : hn::LoadU(d, from + row * length_in);
        sums[row] =
            hn::MulAdd(hn::LoadU(d, weights), hn::TableLookupLanes(loaded[row], order), sums[row]);
      }
    }
    for (int64_t row = 0; row < kRows; ++row) {
      kIsShort ? hn::StoreN(sums[row], d, at + row * length, length)
               : hn::StoreU(sums[row], d, at + row * length);
    }
  };
  T* const last = out + std::max<int64_t>(length - n, 0);
  for (; out < last; out += n) store_next(out);
  store_next(last);
}

// Vectors along the outputs, whose windows are loaded four taps at a time and transposed. Returns
// where it has stopped.
template <class T>
HWY_NOINLINE int64_t resize_by_transposes(const Pass<T>& pass, const T* in, T* out) {
  const hn::ScalableTag<T> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  const int64_t width = pass.taps.width, length = pass.taps.length_out;
  const int64_t last_in = pass.taps.length_in - (width + 3) / 4 * 4;
  int64_t j = 0;
  for (const int64_t* firsts = pass.taps.first.data(); j + n <= length; j += n, firsts += n) {
    // A crop may run backward.
    if (*std::max_element(firsts, firsts + n) > last_in) break;
    auto sum = hn::Set(d, -0.0F);
    for (int64_t t = 0; t < width; t += 4) {
      hn::Vec<decltype(d)> taps[4];
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i)
        taps[i] = ops::HWY_NAMESPACE::load_blocks(
            d, [=](int block) { return in + t + firsts[4 * block + i]; });
      ops::HWY_NAMESPACE::transpose_in_blocks(d, taps);
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        if (t + i >= width) break;
        const auto weight = hn::LoadU(d, pass.weights_by_tap.data() + (t + i) * length + j);
        sum = hn::IfThenElse(hn::IsNaN(weight), sum, hn::MulAdd(weight, taps[i], sum));
      }
    }
    hn::StoreU(sum, d, out + j);
  }
  return j;
}

// Vectors along the taps of each output, as many as there are.
template <class T>
HWY_NOINLINE void resize_by_dots(const Pass<T>& pass, const T* in, T* out) {
  const hn::CappedTag<T, 32 / sizeof(T)> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  int64_t j = 0;
  if constexpr (std::is_same_v<T, float> && HWY_MAX_BYTES >= 32) {
    if (!pass.weights_by_tap.empty()) j = resize_by_transposes(pass, in, out);
  }
  for (const T* weights = pass.weights.data() + j * pass.taps.width; j < pass.taps.length_out;
       ++j, weights += pass.taps.width) {
    const T* window = in + pass.taps.first[j];
    const int64_t count = pass.taps.count[j];
    if (count < n) {
      blend_scalars(SpacedRows<T>{window, 1}, weights, count, out + j, 1);
      continue;
    }
    // The last vector is moved back to end with the window, and its overlap left out.
    const int64_t last = count - n, overlap = -count & (n - 1);
    auto sum = hn::IfThenZeroElse(
        hn::FirstN(d, overlap), hn::Mul(hn::LoadU(d, weights + last), hn::LoadU(d, window + last)));
    for (int64_t t = 0; t < last; t += n)
      sum = hn::MulAdd(hn::LoadU(d, weights + t), hn::LoadU(d, window + t), sum);
    out[j] = hn::ReduceSum(d, sum);
  }
}

template <class T>
void resize_any(const Pass<T>& pass, int64_t channels, const T* in, T* out, int64_t rows) {
  const hn::CappedTag<T, 4> narrow;  // Enough for a pixel of a colour image.
  with_count(pass.taps.width, [&](auto width) HWY_ATTR {
    for (; rows >= 4 && pass.shuffles.has_one_load && !pass.shuffles.is_short;
         rows -= 4, in += 4 * pass.taps.length_in, out += 4 * pass.taps.length_out) {
      resize_by_shuffles<4, true>(pass, width, in, out);
    }
    for (; rows > 0;
         --rows, in += pass.taps.length_in * channels, out += pass.taps.length_out * channels) {
      if (channels > 4) {
        resize_pixels(hn::ScalableTag<T>(), pass, width, channels, in, out);
      } else if (channels > 1) {
        resize_pixels(narrow, pass, width, channels, in, out);
      } else if (pass.shuffles.loads.empty()) {
        resize_by_dots(pass, in, out);
      } else if (pass.shuffles.is_short) {
        pass.shuffles.has_one_load ? resize_by_shuffles<1, true, true>(pass, width, in, out)
                                   : resize_by_dots(pass, in, out);
      } else if (pass.shuffles.has_one_load) {
        resize_by_shuffles<1, true>(pass, width, in, out);
      } else {
        resize_by_shuffles<1, false>(pass, width, in, out);
      }
    }
  });
}

void blend_floats(const float* const* rows, const Blends<float>& blends, float* out,
                  int64_t length) {
  blend_all(rows, blends, out, length);
}

void blend_doubles(const double* const* rows, const Blends<double>& blends, double* out,
                   int64_t length) {
  blend_all(rows, blends, out, length);
}

void blend_bytes(const uint8_t* const* rows, const Blends<float>& blends, float* out,
                 int64_t length) {
  blend_all(rows, blends, out, length);
}

void resize_floats(const Pass<float>& pass, int64_t channels, const float* in, float* out,
                   int64_t rows) {
  resize_any(pass, channels, in, out, rows);
}

void resize_doubles(const Pass<double>& pass, int64_t channels, const double* in, double* out,
                    int64_t rows) {
  resize_any(pass, channels, in, out, rows);
}

void pick(const Taps& taps, const Shuffles<float>& shuffles, std::span<const int64_t> sources,
          const uint32_t* in, uint32_t* out) {
  const hn::ScalableTag<uint32_t> d;
  const auto n = static_cast<int64_t>(hn::Lanes(d));
  const int64_t length_in = taps.length_in, length = taps.length_out, last = length - n;
  const int64_t* const loads = shuffles.loads.data();
  const int32_t* const lanes = shuffles.lanes.data();
  for (size_t j = 0; j < sources.size(); ++j, out += length) {
    const uint32_t* row = in + sources[j] * length_in;
    const int64_t* load = loads;
    const auto next = [&](int64_t i) HWY_ATTR {
      return hn::TableLookupLanes(hn::LoadU(d, row + *load++), hn::SetTableIndices(d, lanes + i));
    };
    int64_t i = 0;
    if (j + 1 == sources.size() || sources[j + 1] != sources[j]) {
      for (; i < last; i += n) hn::StoreU(next(i), d, out + i);
      hn::StoreU(next(i), d, out + last);
      continue;
    }
    // Two rows from one source share their shuffles.
    const auto store_twice = [&](hn::Vec<decltype(d)> taken, int64_t at) HWY_ATTR {
      hn::StoreU(taken, d, out + at);
      hn::StoreU(taken, d, out + length + at);
    };
    for (; i < last; i += n) store_twice(next(i), i);
    store_twice(next(i), last);
    ++j, out += length;
  }
}

int64_t bytes_in_a_vector() {
  return static_cast<int64_t>(hn::Lanes(hn::ScalableTag<uint32_t>()) * sizeof(uint32_t));
}

}  // namespace
}  // namespace onnxrun::ops::resize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::ops::resize {

HWY_EXPORT(blend_floats);
HWY_EXPORT(blend_doubles);
HWY_EXPORT(blend_bytes);
HWY_EXPORT(resize_floats);
HWY_EXPORT(resize_doubles);
HWY_EXPORT(pick);
HWY_EXPORT(bytes_in_a_vector);

void blend_rows(const float* const* rows, const Blends<float>& blends, float* out, int64_t length) {
  HWY_DYNAMIC_DISPATCH(blend_floats)(rows, blends, out, length);
}

void blend_rows(const double* const* rows, const Blends<double>& blends, double* out,
                int64_t length) {
  HWY_DYNAMIC_DISPATCH(blend_doubles)(rows, blends, out, length);
}

void blend_rows(const uint8_t* const* rows, const Blends<float>& blends, float* out,
                int64_t length) {
  HWY_DYNAMIC_DISPATCH(blend_bytes)(rows, blends, out, length);
}

void resize_rows(const Pass<float>& pass, int64_t channels, const float* in, float* out,
                 int64_t rows) {
  HWY_DYNAMIC_DISPATCH(resize_floats)(pass, channels, in, out, rows);
}

void resize_rows(const Pass<double>& pass, int64_t channels, const double* in, double* out,
                 int64_t rows) {
  HWY_DYNAMIC_DISPATCH(resize_doubles)(pass, channels, in, out, rows);
}

void pick_rows(const Taps& taps, const Shuffles<float>& shuffles, std::span<const int64_t> sources,
               const uint32_t* in, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(pick)(taps, shuffles, sources, in, out);
}

int64_t vector_bytes() { return HWY_DYNAMIC_DISPATCH(bytes_in_a_vector)(); }

}  // namespace onnxrun::ops::resize
#endif
