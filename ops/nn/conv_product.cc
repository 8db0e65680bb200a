// A convolution as a matrix product. Its patches have a row for each position, with the channels of
// each tap in turn. They are gathered a block at a time, or if it is transposed, scattered.
#include <algorithm>

#include "ops/linear/blocks.h"
#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_loops.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// How the patches of one group lie on a batch of images.
class PatchMap {
 public:
  PatchMap(const Window& window, int64_t channels, int64_t groups)
      : window_(window),
        last_(window.back()),
        channels_(channels),
        line_terms_(last_.taps * channels / groups),
        // Taps that lie side by side make one piece.
        piece_terms_(groups == 1 && last_.dilation == 1 ? line_terms_ : channels / groups) {}

  // Calls visit(pieces, offset of their line, offset in the block) on a block of the patches. In
  // reverse, the pieces reach each pixel in the order of their positions, however blocks are cut.
  template <class Visit>
  void for_each(Interval rows, Interval terms, int64_t row_stride, bool in_reverse,
                const Visit& visit) const {
    const int64_t first_piece = terms.begin / piece_terms_,
                  pieces = ceil_divide(terms.end, piece_terms_) - first_piece;
    const int64_t line_pieces = line_terms_ / piece_terms_;
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
      const int64_t outer = row / last_.positions, position = row % last_.positions;
      count = std::min(last_.positions - position, rows.end - row);
      for (int64_t i = 0; i < pieces; ++i) {
        const int64_t piece = first_piece + (in_reverse ? pieces - 1 - i : i);
        const int64_t start = piece * piece_terms_, begin = std::max(start, terms.begin);
        const int64_t line = line_of(outer, piece / line_pieces), size = last_.pixels * channels_;
        visit(Pieces{line < 0 ? 0 : size,
                     last_.pixel(position, piece % line_pieces) * channels_ + begin - start,
                     last_.stride * channels_, std::min(start + piece_terms_, terms.end) - begin,
                     count, row_stride},
              std::max<int64_t>(line, 0) * size,
              (row - rows.begin) * row_stride + begin - terms.begin);
      }
    }
  }

 private:
  // From a position and a tap of the other axes. Negative in the padding.
  int64_t line_of(int64_t position, int64_t tap) const {
    int64_t line = 0, pitch = 1;
    for (auto axis = window_.rbegin() + 1; axis != window_.rend(); ++axis) {
      const int64_t pixel = axis->pixel(position % axis->positions, tap % axis->taps);
      if (pixel < 0 || pixel >= axis->pixels) return -1;
      line += pixel * pitch;
      pitch *= axis->pixels;
      position /= axis->positions;
      tap /= axis->taps;
    }
    return line + position * pitch;
  }

  const Window& window_;
  const WindowAxis& last_;
  int64_t channels_, line_terms_, piece_terms_;
};

// All the terms of some results of one group. `scratch` is null if the patches are the pixels.
void multiply_patches(const ConvJob& job, const PatchMap& map, int64_t group, Interval rows,
                      Interval columns, int64_t depth, int64_t block, float* scratch) {
  const int64_t channels = job.convolution.input.channels, first = group * job.outputs();
  const Destination<float> all{job.y, job.convolution.output.channels, job.bias, false, job.bounds};
  for (int64_t k = 0; k < depth; k += block) {
    const ProductSize size{rows.count(), columns.count(), std::min(block, depth - k)};
    MatrixView<float> a{job.x + rows.begin * channels + group * job.inputs() + k, channels};
    if (scratch) {
      a = {scratch, (ceil_divide(block, kMostLanes) + 1) * kMostLanes};
      map.for_each(rows, {k, k + size.depth}, a.row_stride, false,
                   [&](Pieces pieces, int64_t line, int64_t at) {
                     pieces.first += group * job.inputs();
                     gather_pieces(pieces, job.x + line, scratch + at);
                   });
    }
    const auto c = all.part(k, size.depth, depth).from(rows.begin, first + columns.begin);
    if (job.filters.panels.empty()) {
      const float* weights = job.filters.elements.data<float>() + (first + columns.begin) * depth;
      multiply_by_dots<float>(size, a, {weights + k, 1, depth}, c);
    } else {
      Panels<float> b = job.filters.panels[group].block<float>(k, columns.begin);
      // Few filters stay in cache, and the wait is then for the next patches or results.
      if (depth * all.row_stride <= kBlockBytes / 8) {
        const bool reads_more = !scratch && channels > all.row_stride;
        const int64_t pitch = reads_more ? channels : all.row_stride;
        const int64_t count = std::min(rows.count(), job.pixels() - rows.end);
        b.wanted_next = std::span((reads_more ? job.x : job.y) + rows.end * pitch, count * pitch);
      }
      multiply_panels(size, a, b, c);
    }
  }
}

// In ever longer copies, since a pixel may be short.
void repeat_bias(const float* bias, int64_t channels, int64_t count, float* y) {
  constexpr int64_t kStaysInCache = 1024;
  if (!bias) return void(std::fill_n(y, count, 0.0F));
  std::copy_n(bias, channels, y);
  for (int64_t done = channels, length = channels; done < count; done += length) {
    if (length < kStaysInCache) length = done;
    std::copy_n(y, std::min(length, count - done), y + done);
  }
}

// A transposed convolution of one image, or of a slice of it along its first axis.
void spread_patches(const ConvJob& job, const Window& window, const float* x, float* y) {
  const Convolution& convolution = job.convolution;
  const int64_t inputs = convolution.input.channels, outputs = convolution.output.channels;
  const int64_t rows = count_of(window, &WindowAxis::positions),
                columns = count_of(window, &WindowAxis::taps) * job.outputs();
  if (rows == 0) return;
  const int64_t height = std::min(rows, std::max<int64_t>(block_rows(rows, columns, 4), 48));
  Tensor scratch = Tensor::uninitialized(DType::Float32, {height, columns});
  float* patches = scratch.data<float>();
  const PatchMap map(window, outputs, convolution.groups);
  for (int64_t top = 0; top < rows; top += height) {
    const int64_t count = std::min(height, rows - top);
    for (int64_t group = 0; group < convolution.groups; ++group) {
      job.filters.panels[group].multiply<float>(
          count, {x + top * inputs + group * job.inputs(), inputs}, {patches, columns});
      map.for_each({top, top + count}, {0, columns}, columns, true,
                   [&](Pieces pieces, int64_t line, int64_t at) {
                     pieces.first += group * job.outputs();
                     scatter_pieces(pieces, patches + at, y + line);
                   });
    }
  }
}

}  // namespace

void convolve_by_product(const ConvJob& job) {
  const Convolution& convolution = job.convolution;
  const Window& window = convolution.window;
  const int64_t rows = job.pixels(), depth = count_of(window, &WindowAxis::taps) * job.inputs();
  const int64_t groups = convolution.groups, outputs = convolution.output.channels;
  const int64_t block = job.filters.panels.empty() ? even_piece(depth, kBlockDepth)
                                                   : job.filters.panels.front().block_depth();
  const PatchMap map(window, convolution.input.channels, groups);
  const int64_t width = job.filters.panels.empty() || groups > 1 ? outputs : panel_width<float>();
  share_out({rows, outputs, depth}, width, [&](int64_t top, int64_t left, ProductSize part) {
    // The results too should still be in cache for the epilogue.
    const int64_t height = std::min(block_rows(part.rows, block, sizeof(float)),
                                    block_rows(part.rows, std::min(part.columns, block) + 256, 4));
    Tensor scratch = Tensor::uninitialized(
        DType::Float32, {is_pointwise(window) ? 0 : height, block + 2 * kMostLanes});
    const Interval columns{left, left + part.columns / groups};
    for (int64_t i = top; i < top + part.rows; i += height) {
      const Interval strip{i, std::min(i + height, top + part.rows)};
      for (int64_t group = 0; group < groups; ++group)
        multiply_patches(job, map, group, strip, columns, depth, block,
                         scratch.size() > 0 ? scratch.data<float>() : nullptr);
      job.epilogue.apply(job.y, outputs, strip, {left, left + part.columns});
    }
  });
}

// Each task has its own slice of the result, and takes every position that reaches it.
void convolve_transposed_by_product(const ConvJob& job) {
  const Convolution& convolution = job.convolution;
  const WindowAxis& axis = convolution.window.front();
  const int64_t batch = convolution.input.batch, outputs = convolution.output.channels;
  const int64_t slices = std::min(ceil_divide(thread_count(), batch), axis.pixels);
  const int64_t x_pitch = element_count(convolution.input.shape()) / batch / axis.positions,
                y_pitch = element_count(convolution.output.spatial) / axis.pixels;
  const int64_t cost = element_count(convolution.input.spatial) / slices *
                       (element_count(convolution.weights) / 8 + 1);
  parallel_for(batch * slices, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / slices, top = task % slices * axis.pixels / slices,
                    bottom = (task % slices + 1) * axis.pixels / slices;
      const auto [slice, first] = WindowSlice(convolution.window, {top, bottom});
      const Interval pixels{(image * axis.pixels + top) * y_pitch,
                            (image * axis.pixels + bottom) * y_pitch};
      float* y = job.y + pixels.begin * outputs;
      repeat_bias(job.bias, outputs, pixels.count() * outputs, y);
      spread_patches(job, slice, job.x + (image * axis.positions + first) * x_pitch, y);
      job.epilogue.apply(job.y, outputs, pixels, {0, outputs});
    }
  });
}

}  // namespace onnxrun::ops
