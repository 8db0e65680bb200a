// A 3 by 3 convolution by Winograd's method: each square of 4 by 4 results takes 36 products for
// 144. The taps of a third axis count among the terms. The filters are transformed as they are
// used, since kept so they would take four times the memory, and as long to read as to make.
#include <algorithm>
#include <atomic>

#include "ops/linear/blocks.h"
#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_loops.h"
#include "ops/nn/winograd_transforms.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

constexpr int kMatrices = kWinogradSide * kWinogradSide;
// Measured: the terms that are transformed at once, and the squares that then share them.
constexpr int64_t kPieceTerms = 64, kBlockSquares = 60;

// The squares of a batch, counted across, then down, then through the planes.
struct Squares {
  explicit Squares(const Convolution& convolution)
      : deep(convolution.window.size() == 3 ? convolution.window.front() : WindowAxis{1, 1, 1}),
        down(convolution.window.end()[-2]),
        across(convolution.window.back()),
        in_row(ceil_divide(across.positions, kWinogradResults)),
        in_column(ceil_divide(down.positions, kWinogradResults)) {}

  WinogradSquare pixels(int64_t index, int64_t deep_tap, int64_t channels) const {
    const int64_t plane = index / in_row / in_column;
    const int64_t depth = deep.pixel(plane % deep.positions, deep_tap),
                  top = down.pixel(index / in_row % in_column * kWinogradResults, 0),
                  left = across.pixel(index % in_row * kWinogradResults, 0);
    const auto on_image = [](int64_t first, int64_t length) {
      return Interval{std::clamp<int64_t>(-first, 0, kWinogradSide),
                      std::clamp<int64_t>(length - first, 0, kWinogradSide)};
    };
    if (depth < 0 || depth >= deep.pixels) return {};
    const int64_t row = (plane / deep.positions * deep.pixels + depth) * down.pixels + top;
    return {(row * across.pixels + left) * channels, across.pixels * channels, channels,
            on_image(top, down.pixels), on_image(left, across.pixels)};
  }

  WinogradSquare results(int64_t index, int64_t channels) const {
    const int64_t top = index / in_row % in_column * kWinogradResults,
                  left = index % in_row * kWinogradResults;
    const int64_t row = index / in_row / in_column * down.positions + top;
    return {(row * across.positions + left) * channels,
            across.positions * channels,
            channels,
            {0, std::min<int64_t>(kWinogradResults, down.positions - top)},
            {0, std::min<int64_t>(kWinogradResults, across.positions - left)}};
  }

  WindowAxis deep, down, across;
  int64_t in_row, in_column;
};

// One thread's work on blocks of squares.
class WinogradBlocks {
 public:
  WinogradBlocks(const ConvJob& job, const Squares& squares, int64_t height)
      : job_(job),
        squares_(squares),
        width_(panel_width<float>()),
        depth_(squares.deep.taps * job.inputs()),
        piece_(even_piece(depth_, kPieceTerms)),
        x_stride_(
            ceil_divide(depth_ + (job.inputs() % kMostLanes == 0 ? 0 : kMostLanes), kMostLanes) *
            kMostLanes),
        pixels_(padded_rows(height, kMatrices * x_stride_)),
        filters_(padded_rows(kWinogradSide, piece_ * width_)),
        sums_(padded_rows(height, kMatrices * width_)),
        corners_(height) {}

  bool convolve(Interval block, Interval columns) {
    const int64_t inputs = job_.inputs(), outputs = job_.outputs();
    for (int64_t i = 0; i < block.count(); ++i) {
      corners_[i] = squares_.results(block.begin + i, outputs);
      for (int64_t tap = 0; tap < squares_.deep.taps; ++tap)
        transform_pixels(job_.x, squares_.pixels(block.begin + i, tap, inputs), inputs,
                         pixels_.data<float>() + i * pixels_.dim(1) + tap * inputs, x_stride_);
    }
    for (int64_t j = columns.begin; j < columns.end; j += width_) {
      const int64_t count = std::min(width_, columns.end - j);
      multiply(block.count(), j, count);
      for (int64_t i = 0; i < block.count(); ++i) {
        if (!transform_sums(sums_.data<float>() + i * sums_.dim(1),
                            job_.bias ? job_.bias + j : nullptr, count, corners_[i], job_.y + j))
          return false;
      }
    }
    finish(block, columns);
    return true;
  }

 private:
  // Of an odd number of cache lines, so that they do not all compete for the same places.
  static Tensor padded_rows(int64_t count, int64_t length) {
    return Tensor::uninitialized(DType::Float32,
                                 {count, (ceil_divide(length, kMostLanes) | 1) * kMostLanes});
  }

  // The weights of each tap for some terms, as far as they lie in order.
  struct Run {
    std::array<const float*, 9> taps;
    int64_t count;
  };
  Run run_at(Interval terms, int64_t column) const {
    const PackedMatrix& packed = job_.filters.panels.front();
    const int64_t inputs = job_.inputs(), block = packed.block_depth(), k = terms.begin;
    Run run{{}, std::min(terms.count(), inputs - k % inputs)};
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t term = (k / inputs * 9 + tap) * inputs + k % inputs, within = term % block;
      run.taps[tap] = packed.block<float>(term - within, column).data + within * width_;
      run.count = std::min(run.count, block - within);
    }
    return run;
  }

  // Makes one row of the matrices of the filters in `runs_`.
  void transform_runs(int row) {
    for (float* next = filters_.data<float>(); const Run& run : runs_) {
      transform_filters(run.taps, run.count * width_, row, next, filters_.dim(1));
      next += run.count * width_;
    }
  }

  void multiply(int64_t rows, int64_t column, int64_t count) {
    const int64_t columns = count > width_ / 2 ? width_ : width_ / 2;
    const float* pixels = pixels_.data<float>();
    float *filters = filters_.data<float>(), *sums = sums_.data<float>();
    const int64_t x_pitch = pixels_.dim(1), w_stride = filters_.dim(1), y_pitch = sums_.dim(1);
    for (int64_t k = 0; k < depth_; k += piece_) {
      const int64_t end = std::min(k + piece_, depth_);
      runs_.clear();
      for (int64_t done = k; done < end; done += runs_.back().count)
        runs_.push_back(run_at({done, end}, column));
      const bool is_last = end == depth_;
      const Run next =
          run_at({is_last ? 0 : end, depth_},
                 is_last && column + width_ < job_.outputs() ? column + width_ : column);
      const auto quarter = static_cast<size_t>(std::min(next.count, piece_) * width_ / 4);
      for (int matrix = 0; matrix < kMatrices; ++matrix) {
        const int row = matrix / kWinogradSide, place = matrix % kWinogradSide;
        if (place == 0) transform_runs(row);
        const std::span wanted(next.taps[matrix / 4] + matrix % 4 * quarter, quarter);
        multiply_panels<float>({rows, columns, end - k}, {pixels + matrix * x_stride_ + k, x_pitch},
                               {filters + place * w_stride, width_, 0, wanted},
                               {sums + matrix * width_, y_pitch, nullptr, k > 0});
      }
    }
  }

  // The epilogue takes each line of the squares that lie side by side.
  void finish(Interval block, Interval columns) const {
    const int64_t outputs = job_.outputs();
    for (int64_t i = 0, count = 0; i < block.count(); i += count) {
      count = std::min(block.count() - i, squares_.in_row - (block.begin + i) % squares_.in_row);
      const int64_t length = (count - 1) * kWinogradResults + corners_[i + count - 1].columns.end;
      for (int64_t row = 0; row < corners_[i].rows.end; ++row) {
        const int64_t first = corners_[i].corner / outputs + row * squares_.across.positions;
        job_.epilogue.apply(job_.y, outputs, {first, first + length}, columns);
      }
    }
  }

  const ConvJob& job_;
  const Squares& squares_;
  int64_t width_, depth_, piece_, x_stride_;
  // The first and the last have a row for each square, with its part of each matrix in turn.
  Tensor pixels_, filters_, sums_;
  std::vector<WinogradSquare> corners_;
  std::vector<Run> runs_;
};

}  // namespace

bool winograd_wins(const ConvJob& job) {
  const Window& window = job.convolution.window;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (window.size() < 2 || window.size() > 3 || job.convolution.groups > 1 ||
      !std::all_of(window.end() - 2, window.end(), is_plain) ||
      std::min(job.inputs(), job.outputs()) < 8)
    return false;
  // In products of the direct method. Transforming the filters costs as much as four squares. The
  // batch has no say, so that an image's results do not depend on it.
  const Squares squares(job.convolution);
  return 4 * (squares.deep.positions * squares.in_row * squares.in_column + 4) * 5 <
         element_count(job.convolution.output.spatial) * 4;
}

bool convolve_by_winograd(const ConvJob& job) {
  const Squares squares(job.convolution);
  const int64_t count =
      job.convolution.input.batch * squares.deep.positions * squares.in_row * squares.in_column;
  const int64_t depth = squares.deep.taps * job.inputs(), width = panel_width<float>();
  const int64_t most = kBlockSquares, threads = thread_count();
  const int64_t panels = ceil_divide(job.outputs(), width);
  // A few squares are shared out by their filters, so that each of those is transformed once.
  const int64_t parts = count < most * threads && panels >= 2 * threads ? threads : 1;
  int64_t blocks = std::max<int64_t>(1, (count + most / 2) / most);
  if (parts == 1) blocks = std::min(count, ceil_divide(blocks, threads) * threads);
  const int64_t height = ceil_divide(count, blocks);
  std::atomic<bool> is_finite = true;
  parallel_for(
      blocks * parts, height * depth * job.outputs() * 4 / parts, [&](int64_t begin, int64_t end) {
        WinogradBlocks work(job, squares, height);
        for (int64_t task = begin; task < end && is_finite; ++task) {
          const int64_t block = task / parts, part = task % parts;
          if (!work.convolve({block * count / blocks, (block + 1) * count / blocks},
                             {part * panels / parts * width,
                              std::min((part + 1) * panels / parts * width, job.outputs())}))
            is_finite = false;
        }
      });
  return is_finite;
}

}  // namespace onnxrun::ops
