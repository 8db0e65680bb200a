// Resize's inner loops, each over one contiguous row. T is float or double.
#pragma once

#include <hwy/aligned_allocator.h>

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "ops/resize/taps.h"

namespace onnxrun::ops::resize {

/// Taps laid out for vectors. When the inputs that one vector of outputs needs for a tap lie within
/// one vector of inputs, as they do when enlarging, a load and a shuffle fetch them.
template <class T>
struct Shuffles {
  using Lane = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  std::vector<int64_t> loads;      ///< For each vector of outputs, for each tap: where to load.
  hwy::AlignedVector<Lane> lanes;  ///< For each lane of each tap: which loaded lane it takes,
  hwy::AlignedVector<T> weights;   ///< and with what weight.
  bool has_one_load = false;       ///< Whether one load serves all the taps of a vector.
  bool is_short = false;           ///< Whether a row, in or out, is shorter than a vector.

  /// Empty if the taps do not allow it. The last vector overlaps the one before.
  static Shuffles of(const Taps& taps);
};

/// An axis, ready for the loops below.
template <class T>
struct Pass {
  Taps taps;
  std::vector<T> weights;  ///< Those of `taps`, rounded.
  Shuffles<T> shuffles{};  ///< For the innermost axis only.
  /// Without shuffles, if the taps are few: the weights as [width][outputs], and NaN for no tap.
  std::vector<T> weights_by_tap{};
  /// Whether the inputs are, so that a tap that an output lacks may be taken with a weight of 0.
  bool is_finite = false;
  /// From each output on, the end of those that have all their taps and are clear of the row's end.
  std::vector<int64_t> regular_ends{};
};

/// Output row j is the sum over t < count of weights[j * stride + t] * rows[t].
template <class T>
struct Blends {
  const T* weights;
  int64_t count, outputs = 1, stride = 0;
};

void blend_rows(const float* const* rows, const Blends<float>& blends, float* out, int64_t length);
void blend_rows(const double* const* rows, const Blends<double>& blends, double* out,
                int64_t length);
void blend_rows(const uint8_t* const* rows, const Blends<float>& blends, float* out,
                int64_t length);

/// Resizes consecutive rows of pixels, each pixel of `channels` elements.
void resize_rows(const Pass<float>& pass, int64_t channels, const float* in, float* out,
                 int64_t rows);
void resize_rows(const Pass<double>& pass, int64_t channels, const double* in, double* out,
                 int64_t rows);

/// Nearest, for any elements of 4 bytes: output row j is input row sources[j], resized.
void pick_rows(const Taps& taps, const Shuffles<float>& shuffles, std::span<const int64_t> sources,
               const uint32_t* in, uint32_t* out);

/// The bytes in a vector of the instruction set that these loops use.
int64_t vector_bytes();

}  // namespace onnxrun::ops::resize
