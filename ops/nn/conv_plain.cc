#include "ops/nn/conv_plain.h"

#include <algorithm>

#include "ops/linear/blocks.h"
#include "ops/support/operands.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

constexpr int64_t kWidestPanel = 32;

// The convolution of one image by one group, as a matrix product.
struct Sizes {
  explicit Sizes(const Convolution& convolution)
      : inputs(convolution.input.channels / convolution.groups),
        outputs(convolution.output.channels / convolution.groups),
        taps(count_of(convolution.window, &WindowAxis::taps)),
        pixels(count_of(convolution.window, &WindowAxis::pixels)),
        positions(count_of(convolution.window, &WindowAxis::positions)) {}

  // How many positions to take at once, so that their patches stay in cache.
  int64_t tile(int64_t rows) const {
    constexpr int64_t kElements = 1 << 15, kNarrowest = 64;
    const int64_t widest = std::max(kNarrowest, kElements / std::max<int64_t>(rows, 1));
    return ceil_divide(even_piece(positions, widest), kWidestPanel) * kWidestPanel;
  }

  int64_t inputs, outputs, taps, pixels, positions;
};

// int32 is computed as uint32, where overflow is defined.
template <class Body>
void dispatch_sums(DType dtype, const Body& body) {
  dispatch(kFloats + TypeList<uint32_t>(), dtype == DType::Int32 ? DType::UInt32 : dtype, body);
}

template <class T>
const T* elements_of(const Tensor& tensor) {
  return static_cast<const T*>(tensor.raw());
}

// elements_of() trusts the type, so it is checked once, here.
Tensor result_for(const Convolution& convolution, DType dtype, const Tensor& w,
                  const Tensor* bias) {
  for (const Tensor* operand : {&w, bias}) {
    if (operand && operand->dtype() != dtype)
      fail("cannot combine tensors of ", dtype, " and ", operand->dtype());
  }
  return Tensor::uninitialized(dtype, convolution.output.shape());
}

// Starts `count` elements of each of a group's channels at its bias.
template <class T>
void fill_with_bias(const Tensor* bias, int64_t group, int64_t channels, int64_t count,
                    int64_t pitch, T* y) {
  for (int64_t c = 0; c < channels; ++c)
    std::fill_n(y + c * pitch, count, bias ? elements_of<T>(*bias)[group * channels + c] : T{});
}

// `gather` is null if the patches are the pixels of `x` themselves.
template <class T>
void forward(const Convolution& convolution, const Tensor* x, const Tensor& w, const Tensor* bias,
             const FunctionRef<void(const Patches&)>* gather, T* y) {
  const Sizes n(convolution);
  const int64_t depth = n.inputs * n.taps, tile = n.tile(depth);
  const int64_t tiles = ceil_divide(n.positions, tile);
  const int64_t count = convolution.input.batch * convolution.groups * tiles;
  parallel_for(count, checked_multiply(tile, n.outputs * depth), [&](int64_t begin, int64_t end) {
    Tensor buffer = Tensor::uninitialized(dtype_of<T>, {gather ? depth * tile + kWidestPanel : 0});
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = task / tiles, group = block % convolution.groups;
      const int64_t first = task % tiles * tile, width = std::min(tile, n.positions - first);
      T* target = y + block * n.outputs * n.positions + first;
      fill_with_bias(bias, group, n.outputs, width, n.positions, target);
      const MatrixView<T> filters{elements_of<T>(w) + group * n.outputs * depth, depth};
      if (!gather) {
        multiply<T>({n.outputs, width, depth}, filters,
                    {elements_of<T>(*x) + block * n.inputs * n.pixels + first, n.pixels}, target,
                    n.positions, true);
        continue;
      }
      T* patches = buffer.data<T>();
      (*gather)({block / convolution.groups, group, {first, first + width}, patches});
      // The patches are in cache, so they serve as panels as they lie.
      std::fill_n(patches + depth * width, kWidestPanel, T{});
      for (int64_t k = 0; k < depth; k += kBlockDepth)
        multiply_panels<T>({n.outputs, width, std::min(kBlockDepth, depth - k)}, filters.from(0, k),
                           {patches + k * width, width, panel_width<T>()},
                           {target, n.positions, nullptr, true});
    }
  });
}

template <class T>
void gather_patches(const Convolution& convolution, const Sizes& n, const T* x,
                    const Patches& patches) {
  const T* image = x + (patches.image * convolution.groups + patches.group) * n.inputs * n.pixels;
  const int64_t width = patches.positions.count();
  T* rows = static_cast<T*>(patches.elements);
  const auto is_padded = [](const WindowAxis& axis) { return axis.before > 0 || axis.after > 0; };
  if (std::ranges::any_of(convolution.window, is_padded))
    std::fill_n(rows, n.inputs * n.taps * width, T{});
  for (int64_t tap = 0; tap < n.taps && n.inputs > 0; ++tap) {
    for_each_run(convolution.window, tap, patches.positions, [&](const TapRun& run) {
      for (int64_t c = 0; c < n.inputs; ++c) {
        const T* from = image + c * n.pixels + run.pixel;
        T* to = rows + (c * n.taps + tap) * width + (run.position - patches.positions.begin);
        for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * run.step];
      }
    });
  }
}

template <class T>
void transposed(const Convolution& convolution, const T* x, const T* w, const Tensor* bias, T* y) {
  const Sizes n(convolution);
  const int64_t rows = n.outputs * n.taps;
  const int64_t cost = checked_multiply(n.positions, n.inputs * rows) + n.outputs * n.pixels;
  parallel_for(convolution.input.batch * convolution.groups, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t group = block % convolution.groups;
      T* image = y + block * n.outputs * n.pixels;
      fill_with_bias(bias, group, n.outputs, n.pixels, n.pixels, image);
      if (n.positions == 0 || n.inputs == 0) continue;
      const int64_t tile = std::min(n.tile(rows / 4), n.positions);
      Tensor buffer = Tensor::uninitialized(dtype_of<T>, {rows, tile});
      T* patches = buffer.data<T>();
      for (int64_t first = 0; first < n.positions; first += tile) {
        const int64_t width = std::min(tile, n.positions - first);
        multiply<T>({rows, width, n.inputs}, {w + group * n.inputs * rows, 1, rows},
                    {x + block * n.inputs * n.positions + first, n.positions}, patches, width);
        parallel_for(n.outputs, n.taps * width, [&](int64_t from, int64_t to) {
          for (int64_t c = from; c < to; ++c) {
            scatter_patches(convolution.window, n.taps, {first, first + width},
                            patches + c * n.taps * width, image + c * n.pixels);
          }
        });
      }
    }
  });
}

}  // namespace

Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& w,
                const Tensor* bias) {
  Tensor y = result_for(convolution, x.dtype(), w, bias);
  if (y.size() == 0) return y;
  dispatch_sums(x.dtype(), [&]<class T>() {
    T* target = static_cast<T*>(y.raw());
    if (convolution.direction == Direction::Transposed)
      return transposed(convolution, elements_of<T>(x), elements_of<T>(w), bias, target);
    const auto gather = [&, sizes = Sizes(convolution)](const Patches& patches) {
      gather_patches(convolution, sizes, elements_of<T>(x), patches);
    };
    const FunctionRef<void(const Patches&)> erased = gather;
    forward(convolution, &x, w, bias, is_pointwise(convolution.window) ? nullptr : &erased, target);
  });
  return y;
}

Tensor convolve_patches(const Convolution& convolution, const Tensor& w, const Tensor* bias,
                        FunctionRef<void(const Patches&)> gather) {
  Tensor y = result_for(convolution, w.dtype(), w, bias);
  if (y.size() == 0) return y;
  dispatch(kFloats, w.dtype(),
           [&]<class T>() { forward(convolution, nullptr, w, bias, &gather, y.data<T>()); });
  return y;
}

}  // namespace onnxrun::ops
