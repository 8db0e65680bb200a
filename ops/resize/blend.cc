// Linear and cubic. Each axis blends whole slabs, either before or after the axes inside it are
// resized, whichever costs less. Slabs stream through small buffers, so the data is read once and
// written once however many axes change.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "ops/resize/resampler.h"
#include "ops/resize/rounding.h"
#include "ops/resize/rows.h"
#include "runtime/core/message.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops::resize {
namespace {

template <class T>
struct Stage {
  Pass<T> pass;
  int64_t repeats, slab_in, slab_out;
  bool is_row = false;        // The innermost, and done by resize_rows().
  bool blends_first = false;  // Before the inner axes are resized.
  double cost = 0;            // In multiplications, of all its repeats and the inner stages.

  // The units that its work divides into: whole rows, or output slabs.
  int64_t units() const { return is_row ? repeats : repeats * pass.taps.length_out; }
};

template <class T>
void find_regular_runs(Pass<T>& pass) {
  // The most pixels that a vector spills into, past the one that it starts in.
  constexpr int64_t kSpill = 3;
  const Taps& taps = pass.taps;
  pass.regular_ends.resize(taps.length_out + 1);
  for (int64_t j = taps.length_out, end = j; j >= 0; --j) {
    if (j + kSpill >= taps.length_out || (taps.count[j] < taps.width && !pass.is_finite) ||
        taps.first[j] + taps.width + kSpill > taps.length_in)
      end = j;
    pass.regular_ends[j] = end;
  }
}

template <class T>
void order_weights_by_tap(Pass<T>& pass) {
  constexpr int64_t kFewTaps = 7;
  const Taps& taps = pass.taps;
  if (sizeof(T) != 4 || !pass.shuffles.loads.empty() || std::ranges::max(taps.count) > kFewTaps)
    return;
  for (int64_t t = 0; t < taps.width; ++t) {
    for (int64_t j = 0; j < taps.length_out; ++j)
      pass.weights_by_tap.push_back(t < taps.count[j] ? pass.weights[j * taps.width + t] : NAN);
  }
}

// Between long slabs it is 1. Along a row it takes a shuffle, or leaves most of a vector idle.
template <class T>
double cost_of_a_product(const Stage<T>& stage, bool of_bytes) {
  const bool has_few_taps = stage.pass.taps.width <= 4;
  const Shuffles<T>& shuffles = stage.pass.shuffles;
  if ((!shuffles.loads.empty() && !shuffles.is_short) || (of_bytes && stage.is_row && has_few_taps))
    return 3;
  return stage.is_row && stage.slab_in < 8 ? 10 : 1;
}

template <class T>
std::vector<Stage<T>> make_stages(std::vector<Level> levels, bool in_axis_order,
                                  bool of_bytes = false) {
  constexpr int64_t kLongPixel = 1024;
  std::vector<Stage<T>> stages;
  for (Level& level : std::views::reverse(levels)) {
    Stage<T> stage{{std::move(level.taps)}, level.repeats, level.slab_in, level.slab_out};
    Taps& taps = stage.pass.taps;
    stage.is_row = stages.empty() && stage.slab_in < kLongPixel;
    if (stage.is_row && stage.slab_in == 1) stage.pass.shuffles = Shuffles<T>::of(taps);
    stage.pass.is_finite = of_bytes;
    find_regular_runs(stage.pass);
    stage.pass.weights.assign(taps.weights.begin(), taps.weights.end());
    taps.weights = std::vector<double>();
    if (stage.is_row && stage.slab_in == 1) order_weights_by_tap(stage.pass);

    const double products = std::accumulate(taps.count.begin(), taps.count.end(), 0.0);
    const double inner = stages.empty() ? 0 : stages.front().cost;
    const double before =
        products * stage.slab_in * cost_of_a_product(stage, of_bytes) + taps.length_out * inner;
    const double widening = of_bytes ? stage.slab_in : 0;
    const double after =
        std::min<double>(taps.length_in, products) * (inner + widening) + products * stage.slab_out;
    stage.blends_first = stages.empty() || in_axis_order || before <= after;
    stage.cost = stage.repeats * (stage.blends_first ? before : after);
    stages.insert(stages.begin(), std::move(stage));
  }
  return stages;
}

// One thread's part of a run. It computes in T; its input and output may be bytes instead.
template <class T>
class Stream {
 public:
  using StoreBytes = FunctionRef<void(const T* values, int64_t count, uint8_t* out)>;

  explicit Stream(const std::vector<Stage<T>>& stages, const StoreBytes* store_bytes = nullptr)
      : stages_(stages), buffers_(stages.size()), store_bytes_(store_bytes) {}

  template <class In, class Out>
  void fill(size_t depth, const In* in, Out* out, int64_t begin, int64_t end) {
    const Stage<T>& stage = stages_[depth];
    const Taps& taps = stage.pass.taps;
    const int64_t block_in = taps.length_in * stage.slab_in;
    if (stage.is_row) {
      const int64_t block_out = taps.length_out * stage.slab_out;
      if constexpr (std::is_same_v<In, T> && std::is_same_v<Out, T>) {
        return resize_rows(stage.pass, stage.slab_in, in + begin * block_in,
                           out + begin * block_out, end - begin);
      }
      for (int64_t row = begin; row < end; ++row)
        fill_row(depth, in + row * block_in, out + row * block_out);
      return;
    }
    for (int64_t slab = begin; slab < end;) {
      const int64_t first = slab % taps.length_out,
                    count = std::min(taps.length_out - first, end - slab);
      const In* block = in + slab / taps.length_out * block_in;
      if (stage.blends_first) {
        blend_then_resize(depth, block, out + slab * stage.slab_out, first, first + count);
      } else {
        resize_then_blend(depth, block, out + slab * stage.slab_out, first, first + count);
      }
      slab += count;
    }
  }

 private:
  struct Buffers {
    Tensor inputs, block, result;
    std::vector<int64_t> held;  // The source index of each slab in `inputs`, when that is a ring.
    std::vector<const T*> slabs;
  };

  static T* reserve(Tensor& buffer, int64_t size) {
    // A tensor of this size is aligned for any vector, and a tiny one need not be.
    constexpr int64_t kAlignedSize = 512;
    if (buffer.size() == 0)
      buffer = Tensor::uninitialized(dtype_of<T>, {std::max(size, kAlignedSize)});
    return buffer.data<T>();
  }

  // Has compute(T*) produce `length` outputs, and rounds them if the output is bytes.
  template <class Out, class Compute>
  void write(size_t depth, Out* out, int64_t length, const Compute& compute) {
    if constexpr (std::is_same_v<Out, T>) {
      compute(out);
    } else {
      T* result = reserve(buffers_[depth].result, length);
      compute(result);
      (*store_bytes_)(result, length, out);
    }
  }

  template <class In, class Out>
  void fill_row(size_t depth, const In* in, Out* out) {
    const Stage<T>& stage = stages_[depth];
    const T* row = nullptr;
    if constexpr (std::is_same_v<In, T>) {
      row = in;
    } else {
      const int64_t length = stage.pass.taps.length_in * stage.slab_in;
      const T one = 1;
      T* widened = reserve(buffers_[depth].inputs, length);
      blend_rows(&in, {&one, 1}, widened, length);
      row = widened;
    }
    write(depth, out, stage.pass.taps.length_out * stage.slab_out,
          [&](T* result) { resize_rows(stage.pass, stage.slab_in, row, result, 1); });
  }

  template <class In, class Out>
  void blend_then_resize(size_t depth, const In* in, Out* out, int64_t begin, int64_t end) {
    const Stage<T>& stage = stages_[depth];
    const Taps& taps = stage.pass.taps;
    std::vector<const In*> slabs(taps.width);
    for (int64_t j = begin; j < end; ++j, out += stage.slab_out) {
      for (int64_t t = 0; t < taps.count[j]; ++t)
        slabs[t] = in + (taps.first[j] + t) * stage.slab_in;
      const auto blend = [&](T* result) {
        blend_rows(slabs.data(), {&stage.pass.weights[j * taps.width], taps.count[j]}, result,
                   stage.slab_in);
      };
      if (depth + 1 == stages_.size()) {
        write(depth, out, stage.slab_out, blend);
      } else {
        T* blended = reserve(buffers_[depth].inputs, stage.slab_in);
        blend(blended);
        fill<T>(depth + 1, blended, out, 0, stages_[depth + 1].units());
      }
    }
  }

  template <class In, class Out>
  void resize_then_blend(size_t depth, const In* in, Out* out, int64_t begin, int64_t end) {
    const Stage<T>& stage = stages_[depth];
    const Taps& taps = stage.pass.taps;
    const Stage<T>& inner = stages_[depth + 1];
    if constexpr (std::is_same_v<Out, T>) {
      // A block that stays in cache takes two calls, where a ring takes two a row.
      constexpr int64_t kSmallBlock = 16384;
      if (end - begin == taps.length_out && taps.length_in * stage.slab_out <= kSmallBlock) {
        T* block = reserve(buffers_[depth].block, taps.length_in * stage.slab_out);
        fill(depth + 1, in, block, 0, taps.length_in * inner.units());
        return resize_rows(stage.pass, stage.slab_out, block, out, 1);
      }
    }
    // A ring of resized slabs. Its size is a power of two, as a division would cost a short row.
    const auto ring_size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(taps.width)));
    T* ring = reserve(buffers_[depth].inputs, ring_size * stage.slab_out);
    std::vector<int64_t>& held = buffers_[depth].held;
    held.assign(ring_size, -1);
    std::vector<const T*>& slabs = buffers_[depth].slabs;
    slabs.resize(taps.width);

    const bool is_one_row = inner.is_row && inner.repeats == 1;
    for (int64_t j = begin; j < end;) {
      const int64_t first = taps.first[j], count = taps.count[j];
      for (int64_t t = 0; t < count; ++t) {
        const int64_t source = first + t, place = source & (ring_size - 1);
        T* slab = ring + place * stage.slab_out;
        slabs[t] = slab;
        if (std::exchange(held[place], source) == source) continue;
        const In* unresized = in + source * stage.slab_in;
        is_one_row ? fill_row(depth + 1, unresized, slab)
                   : fill(depth + 1, unresized, slab, 0, inner.units());
      }
      // Outputs that have the same sources take one call, unless they must be rounded one by one.
      const Blends<T> blends{&stage.pass.weights[j * taps.width], count,
                             std::is_same_v<Out, T> ? taps.alike(j, end) : 1, taps.width};
      j += blends.outputs;
      write(depth, out, stage.slab_out,
            [&](T* result) { blend_rows(slabs.data(), blends, result, stage.slab_out); });
      out += blends.outputs * stage.slab_out;
    }
  }

  const std::vector<Stage<T>>& stages_;
  std::vector<Buffers> buffers_;
  const StoreBytes* store_bytes_;
};

template <class T>
void in_parallel(const Stage<T>& top, FunctionRef<void(int64_t, int64_t)> fill) {
  constexpr double kProductsPerOperation = 4;
  parallel_for(top.units(), static_cast<int64_t>(top.cost / kProductsPerOperation) / top.units(),
               fill);
}

// A complex tensor counts as T, with a last axis of 2.
template <class T>
Resampler of_floats(std::vector<Level> levels, bool in_axis_order = false) {
  return [stages = make_stages<T>(std::move(levels), in_axis_order)](const Tensor& x, Tensor& y) {
    in_parallel(stages.front(), [&](int64_t begin, int64_t end) {
      Stream<T>(stages).fill(0, static_cast<const T*>(x.raw()), static_cast<T*>(y.raw()), begin,
                             end);
    });
  };
}

Resampler of_bytes(const std::vector<Level>& levels) {
  return [stages = make_stages<float>(levels, false, true), rounding = ByteRounding(levels)](
             const Tensor& x, Tensor& y) {
    const auto* in = x.data<uint8_t>();
    auto* out = y.data<uint8_t>();
    const auto round = [&](const float* values, int64_t count, const uint8_t* at) {
      rounding.store(values, count, in, out, at - out);
    };
    const Stream<float>::StoreBytes store(round);
    in_parallel(stages.front(), [&](int64_t begin, int64_t end) {
      Stream<float>(stages, &store).fill(0, in, out, begin, end);
    });
  };
}

// Rule 13. The order of the sums decides an integer that lies on a tie, so it is fixed.
Resampler of_integers(std::vector<Level> levels, bool truncates) {
  return [in_double = of_floats<double>(std::move(levels), true), truncates](const Tensor& x,
                                                                             Tensor& y) {
    Tensor blended = Tensor::uninitialized(DType::Float64, y.shape());
    in_double(x.to(DType::Float64), blended);
    round_and_saturate(blended, y, truncates);
  };
}

}  // namespace

Resampler make_blending_resampler(std::vector<Taps> axes, DType dtype, bool truncates) {
  require(dtype != DType::String, "strings can be resized only in mode \"nearest\"");
  if (is_complex(dtype)) axes.push_back({2, 2});
  std::vector<Level> levels = levels_of(std::move(axes));
  if (dtype == DType::Float32 || dtype == DType::Complex64)
    return of_floats<float>(std::move(levels));
  if (dtype == DType::Float64 || dtype == DType::Complex128)
    return of_floats<double>(std::move(levels));
  return dtype == DType::UInt8 && !truncates ? of_bytes(levels)
                                             : of_integers(std::move(levels), truncates);
}

}  // namespace onnxrun::ops::resize
