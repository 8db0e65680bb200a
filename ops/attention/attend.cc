#include "ops/attention/attend.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "ops/support/operands.h"
#include "ops/support/strided.h"
#include "ops/support/vector_math.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {
namespace {

// Enough queries to pay for packing the keys and values.
constexpr int64_t kBlockQueries = 192;

// Where a mask hides the keys that follow, smaller blocks skip more of them.
constexpr int64_t kCausalBlockQueries = 48;

// A single query takes the keys in stretches of this many, which the threads share out.
constexpr int64_t kStretchKeys = 128;

// Some consecutive queries of one head, or else the only query of the heads that share their keys.
struct Block {
  int64_t sample, head, first, count;
  bool is_across_heads;
};

struct KeyRange {
  int64_t count() const { return end - begin; }

  int64_t begin, end;
};

template <class T>
class Attender {
 public:
  Attender(const AttentionProblem& problem, const Heads& y_heads, Tensor& y)
      : p_(problem),
        y_heads_(y_heads),
        y_(y.data<T>()),
        keys_(problem.k_heads.length),
        unmasked_(keys_) {
    if (!p_.bias) return;
    Shape target{y_heads.batch, y_heads.count, y_heads.length, keys_};
    const bool broadcasts =
        p_.bias->rank() == 0 || (p_.broadcasts_one_key && p_.bias->dim(-1) == 1);
    if (!broadcasts) unmasked_ = target.back() = p_.bias->dim(-1);
    bias_strides_ = broadcast_strides(p_.bias->shape(), target);
  }

  void run() const {
    const int64_t queries = y_heads_.length;
    if (queries == 1 && !p_.scores) return run_step();
    const int64_t blocks =
        ceil_divide(queries, p_.keys_to_right < 0 ? kBlockQueries : kCausalBlockQueries);
    const int64_t rows = ceil_divide(queries, blocks), heads = y_heads_.count;
    const int64_t cost = checked_multiply(rows, keys_) / 8 * (p_.q_heads.size + y_heads_.size + 64);
    parallel_for(y_heads_.batch * heads * blocks, cost, [&](int64_t begin, int64_t end) {
      Tensor scores = Tensor::uninitialized(dtype_of<T>, {rows, keys_});
      Tensor scaled = Tensor::uninitialized(dtype_of<T>, {rows, p_.q_heads.size});
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % blocks * rows;
        attend_block(
            {i / blocks / heads, i / blocks % heads, first, std::min(rows, queries - first), false},
            scaled.data<T>(), scores.data<T>());
      }
    });
  }

 private:
  static constexpr T kMasked = -std::numeric_limits<T>::infinity();

  // All other keys are masked for the query. Neither end moves back from one query to the next.
  KeyRange visible(int64_t sample, int64_t query) const {
    const int64_t valid = p_.key_counts.empty() ? keys_ : p_.key_counts[sample];
    const int64_t count = std::min(unmasked_, valid);
    const int64_t place =
        query + (p_.first_places.empty() ? p_.first_place.value_or(valid - y_heads_.length)
                                         : p_.first_places[sample]);
    const int64_t left = p_.keys_to_left, right = p_.keys_to_right;
    const int64_t end =
        right < 0 || right >= count - place ? count : std::max<int64_t>(place + right + 1, 0);
    return {left < 0 || left >= place ? 0 : std::min(place - left, end), end};
  }

  void attend_block(const Block& block, T* scaled, T* scores) const {
    const KeyRange first = visible(block.sample, block.first),
                   last = visible(block.sample, block.first + block.count - 1);
    const KeyRange keys = p_.scores ? KeyRange{0, keys_} : KeyRange{first.begin, last.end};
    score(block, keys, scaled, scores, keys.count());
    for (int64_t i = 0; i < block.count; ++i)
      normalize(block.sample, block.head, block.first + i, scores + i * keys.count(), keys);
    // Padding may hold anything, so it is not even multiplied by 0.
    weigh(block, {keys.begin, last.end}, {scores, keys.count()},
          y_ + y_heads_.offset(block.sample, block.head, block.first), y_heads_.row_stride());
  }

  // One query for each head. The heads may be fewer than the threads, and the cache long.
  void run_step() const {
    const int64_t heads = y_heads_.count, size = y_heads_.size, group = heads / p_.k_heads.count;
    const int64_t rows = y_heads_.batch * heads;
    int64_t width = 1;
    for (int64_t sample = 0; sample < y_heads_.batch; ++sample)
      width = std::max(width, visible(sample, 0).count());
    const int64_t stretches = ceil_divide(width, kStretchKeys);
    Tensor scores = Tensor::uninitialized(dtype_of<T>, {rows, width});
    Tensor sums = Tensor::uninitialized(dtype_of<T>, {stretches, rows, size});
    // Calls visit(block, keys, their scores, their sums).
    const auto for_each_stretch = [&](int64_t depth, const auto& visit) {
      const int64_t cost = std::min(width, kStretchKeys) * depth * std::max<int64_t>(group / 8, 1);
      parallel_for(rows / group * stretches, cost, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row = i / stretches * group, stretch = i % stretches;
          const KeyRange all = visible(row / heads, 0);
          const int64_t first = std::min(all.begin + stretch * kStretchKeys, all.end);
          visit(Block{row / heads, row % heads, 0, group, true},
                KeyRange{first, std::min(first + kStretchKeys, all.end)},
                scores.data<T>() + row * width + (first - all.begin),
                sums.data<T>() + (stretch * rows + row) * size);
        }
      });
    };
    for_each_stretch(2 * p_.q_heads.size,
                     [&](const Block& block, KeyRange keys, T* part, T* /*sums*/) {
                       std::vector<T> scaled(group * p_.q_heads.size);
                       score(block, keys, scaled.data(), part, width);
                     });
    parallel_for(rows, 4 * width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        normalize(row / heads, row % heads, 0, scores.data<T>() + row * width,
                  visible(row / heads, 0));
    });
    for_each_stretch(2 * size, [&](const Block& block, KeyRange keys, const T* part, T* own) {
      weigh(block, keys, {part, width}, own, size);
    });
    const int64_t count = rows * size;
    const T* next = sums.data<T>();
    std::copy_n(next, count, y_);
    for (int64_t stretch = 1; stretch < stretches; ++stretch)
      std::transform(y_, y_ + count, next + stretch * count, y_, std::plus());
  }

  int64_t shared_head(const Block& block) const {
    return block.head / (y_heads_.count / p_.k_heads.count);
  }

  void score(const Block& block, KeyRange keys, T* scaled, T* scores, int64_t row_stride) const {
    const int64_t size = p_.q_heads.size;
    const MatrixView<T> q = p_.q_heads.rows<T>(p_.q, block.sample, block.head, block.first);
    const int64_t q_stride = block.is_across_heads ? size : q.row_stride;
    const auto scale = static_cast<T>(p_.scale);
    for (int64_t i = 0; i < block.count; ++i) {
      for (int64_t j = 0; j < size; ++j) scaled[i * size + j] = q.data[i * q_stride + j] * scale;
    }
    multiply<T>({block.count, keys.count(), size}, {scaled, size},
                p_.k_heads.rows<T>(p_.k, block.sample, shared_head(block), keys.begin).transposed(),
                scores, row_stride);
  }

  void weigh(const Block& block, KeyRange keys, MatrixView<T> weights, T* y,
             int64_t row_stride) const {
    multiply<T>({block.count, y_heads_.size, keys.count()}, weights,
                p_.v_heads.rows<T>(p_.v, block.sample, shared_head(block), keys.begin), y,
                row_stride);
  }

  // From one query's products with these keys to its weights.
  void normalize(int64_t sample, int64_t head, int64_t query, T* row, KeyRange keys) const {
    const int64_t width = keys.count();
    const auto reach = [&](ScoreStage stage) {
      if (!p_.scores || p_.stage != stage) return;
      const int64_t index = (sample * y_heads_.count + head) * y_heads_.length + query;
      std::copy_n(row, width, p_.scores->data<T>() + index * width);
    };
    reach(ScoreStage::Product);
    if (const auto cap = static_cast<T>(p_.softcap); cap != 0) {
      for (int64_t j = 0; j < width; ++j) row[j] /= cap;
      tanh_row(row, row, width);
      for (int64_t j = 0; j < width; ++j) row[j] *= cap;
    }
    reach(ScoreStage::Capped);
    const KeyRange seen = visible(sample, query);
    T *const first = row + (seen.begin - keys.begin), *last = row + (seen.end - keys.begin);
    if (p_.bias) {
      const Strides& by = bias_strides_;
      const T* bias =
          p_.bias->data<T>() + sample * by[0] + head * by[1] + query * by[2] + seen.begin * by[3];
      if constexpr (std::is_same_v<T, float>) {
        if (last > first)
          arithmetic_row(Arithmetic::Add, first, 1, bias, by[3], first, last - first);
      } else {
        for (int64_t j = 0, step = by[3]; j < last - first; ++j) first[j] += bias[j * step];
      }
    }
    const auto fill_the_rest = [&](T value) {
      std::fill(row, first, value);
      std::fill(last, row + width, value);
    };
    fill_the_rest(kMasked);
    reach(ScoreStage::Masked);
    const T* const fewest =
        first + (last > first && p_.undefined == UndefinedWeights::AllNaN ? 1 : 0);
    while (last > fewest && last[-1] == kMasked) --last;
    if (last > first) softmax_row(first, first, last - first);
    if (p_.undefined == UndefinedWeights::AllZero && last > first && std::isnan(*first))
      last = first;
    fill_the_rest(0);
    reach(ScoreStage::Softmax);
  }

  const AttentionProblem& p_;
  Heads y_heads_;
  T* y_;
  int64_t keys_, unmasked_;
  Strides bias_strides_;
};

}  // namespace

Tensor attend(const AttentionProblem& problem) {
  Heads heads = problem.q_heads;
  heads.size = problem.v_heads.size;
  Tensor y = Tensor::uninitialized(problem.q.dtype(), heads.shape());
  if (y.size() == 0 && (!problem.scores || problem.scores->size() == 0)) return y;
  dispatch(kFloats, y.dtype(), [&]<class T>() { Attender<T>(problem, heads, y).run(); });
  return y;
}

}  // namespace onnxrun::ops
