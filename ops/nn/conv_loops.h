// The vector loops of the fast convolutions, but for their products. They run on the calling
// thread.
#pragma once

#include <cstdint>
#include <span>

#include "ops/linear/panels.h"

namespace onnxrun::ops {

/// The most floats that a vector holds on any CPU.
inline constexpr int64_t kMostLanes = 16;

/// Pieces of a line of pixels, at equal steps, and the rows of a matrix that go with them. What
/// lies outside the line is padding.
struct Pieces {
  int64_t line_length, first, step, length, count, row_stride;
};
/// It may write up to kMostLanes past the end of each row.
void gather_pieces(const Pieces& pieces, const float* line, float* rows);
/// Adds each row to its piece, in order.
void scatter_pieces(const Pieces& pieces, const float* rows, float* line);

/// Where a tap's pixel and its weights are.
struct TapPlace {
  int64_t pixel, weights;
};
/// Results that are `y_step` apart, and have the same taps on pixels `x_step` apart.
struct Stretch {
  std::span<const TapPlace> taps;
  int64_t count, x_step, y_step;
};
struct ChannelwiseFilters {
  const float *weights, *bias;
  int64_t inputs, outputs;  ///< Of a group.
  int64_t channels, x_channels;
  const int32_t* sources;  ///< For each output, in whole vectors, its first input. Null if its own.
  const Bounds<float>* bounds;
};
void sum_channelwise(const Stretch& stretch, const ChannelwiseFilters& filters, const float* x,
                     float* y);

/// y[i] is `bias` plus the sum of weights[k] * x[offsets[k] + i].
struct LineFilter {
  std::span<const int64_t> offsets;
  const float* weights;
  float bias;
};
/// The most vectors of results that it sums at once.
inline constexpr int kLineVectors = 8;
/// For at least a vector of results.
void sum_shifted(const LineFilter& filter, const float* x, float* y, int64_t length);

}  // namespace onnxrun::ops
