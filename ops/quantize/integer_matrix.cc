#include "ops/quantize/integer_matrix.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/linear/blocks.h"
#include "runtime/core/parallel.h"

namespace onnxrun::ops {

MatrixLayout MatrixLayout::dense(int64_t groups, int64_t depth, int64_t columns,
                                 bool is_transposed) {
  MatrixLayout layout{groups, columns, is_transposed ? depth : 1, std::vector<int64_t>(depth)};
  for (int64_t k = 0; k < depth; ++k) layout.places[k] = is_transposed ? k : k * columns;
  return layout;
}

template <class Visit>
void IntegerMatrix::for_each_element(int64_t panel, const Visit& visit) const {
  const int64_t first = panel % group_panels_ * width_,
                count = std::min(width_, layout_.columns - first);
  const int64_t stride = layout_.column_stride;
  const int64_t origin =
      panel / group_panels_ * std::ssize(layout_.places) * layout_.columns + first * stride;
  for (int64_t segment = 0; segment < layout_.segments; ++segment) {
    for (int64_t k = 0; k < length_; ++k) {
      const int64_t there = origin + layout_.places[segment * length_ + k];
      const int64_t here = (segment * padded_length_ + (k & ~3)) * width_ + (k & 3);
      for (int64_t j = 0; j < count; ++j) visit(there + j * stride, here + 4 * j, j);
    }
  }
}

IntegerMatrix::IntegerMatrix(const void* elements, DType dtype, MatrixLayout layout,
                             std::span<const int32_t> zero_points)
    : layout_(std::move(layout)),
      dtype_(dtype),
      length_(std::ssize(layout_.places) / layout_.segments),
      padded_length_(ceil_divide(length_, 4) * 4),
      width_(integer_panel_width()),
      group_panels_(ceil_divide(layout_.columns, width_)),
      panels_(Tensor::zeros(DType::Int8, {layout_.groups * group_panels_, panel_size()})),
      column_sums_(panels_.dim(0) * width_),
      zero_points_(column_sums_.size()) {
  // A uint8 is held as the int8 that is 128 less.
  const int shift = dtype == DType::UInt8 ? 128 : 0;
  for (int64_t j = 0; j < layout_.groups * layout_.columns; ++j)
    zero_points_[j / layout_.columns * group_panels_ * width_ + j % layout_.columns] =
        zero_points[j % zero_points.size()] - shift;
  if (std::ranges::all_of(zero_points_, [](int32_t zero) { return zero == 0; })) zero_points_ = {};
  for (int64_t panel = 0; panel < panels_.dim(0); ++panel) {
    int8_t* const to = panels_.data<int8_t>() + panel * panel_size();
    for_each_element(
        panel, [=, from = static_cast<const uint8_t*>(elements),
                sums = &column_sums_[panel * width_]](int64_t there, int64_t here, int64_t column) {
          const auto weight = static_cast<int8_t>(from[there] - shift);
          to[here] = weight;
          sums[column] = static_cast<int32_t>(int64_t{sums[column]} + weight);
        });
  }
  first_further_.resize(panels_.dim(0) + 1);
  if (byte_products_saturate()) avoid_saturation();
}

// 255 times 128 fits in 16 bits, so a pair is safe unless its sum is larger than that.
void IntegerMatrix::avoid_saturation() {
  const int64_t size = 4 * width_, panel_rows = panel_size() / size;
  std::vector<int64_t> unsafe;
  for (int64_t row = 0; row < panels_.size() / size; ++row) {
    const int8_t* weights = panels_.data<int8_t>() + row * size;
    int largest = 0;
    for (int64_t i = 0; i < size; i += 2)
      largest = std::max(largest, std::abs(weights[i] + weights[i + 1]));
    if (largest > 128) unsafe.push_back(row);
  }
  // Shorts cost about as much as this share of further rows.
  constexpr double kBreakEven = 0.3;
  takes_shorts_ = static_cast<double>(std::ssize(unsafe) * size) >
                  kBreakEven * static_cast<double>(panels_.size());
  if (takes_shorts_) return;
  for (const int64_t row : unsafe) {
    const int64_t k = row % panel_rows * 4;
    further_places_.push_back(
        {static_cast<int32_t>(k / padded_length_), static_cast<int32_t>(k % padded_length_)});
    int8_t* weights = panels_.data<int8_t>() + row * size;
    for (int64_t i = 1; i < size; i += 2)
      further_rows_.insert(further_rows_.end(), {0, std::exchange(weights[i], 0)});
    ++first_further_[row / panel_rows + 1];
  }
  std::partial_sum(first_further_.begin(), first_further_.end(), first_further_.begin());
}

std::shared_ptr<const IntegerMatrix> IntegerMatrix::of(const Weight& weight,
                                                       const MatrixLayout& layout,
                                                       std::span<const int32_t> zero_points) {
  const std::string key = cat(layout.groups, ' ', layout.column_stride, ' ', layout.segments,
                              layout.places, Shape(zero_points.begin(), zero_points.end()));
  return weight.form<IntegerMatrix>(key, [&](Weight::Source& source) {
    return IntegerMatrix(source.tensor.raw(), weight.dtype(), layout, zero_points);
  });
}

Tensor IntegerMatrix::restore() const {
  Tensor elements =
      Tensor::uninitialized(dtype_, {layout_.groups, std::ssize(layout_.places), layout_.columns});
  const int shift = dtype_ == DType::UInt8 ? 128 : 0;
  for (int64_t panel = 0; panel < panels_.dim(0); ++panel) {
    const int8_t* first = panels_.data<int8_t>() + panel * panel_size();
    std::vector<int8_t> whole(first, first + panel_size());
    for (int64_t row = first_further_[panel]; row < first_further_[panel + 1]; ++row) {
      const auto [segment, offset] = further_places_[row];
      for (int64_t i = 1; i < 4 * width_; i += 2)
        whole[(segment * padded_length_ + offset) * width_ + i] =
            further_rows_[row * 4 * width_ + i];
    }
    for_each_element(panel, [&, to = static_cast<uint8_t*>(elements.raw())](
                                int64_t there, int64_t here, int64_t /*column*/) {
      to[there] = static_cast<uint8_t>(whole[here] + shift);
    });
  }
  return elements;
}

IntegerPanels IntegerMatrix::panels_at(int64_t group, int64_t first, int64_t count) const {
  const int64_t panel = group * group_panels_ + first / width_;
  return {panels_.data<int8_t>() + panel * panel_size(),
          count,
          length_,
          &column_sums_[panel * width_],
          zero_points_.empty() ? nullptr : &zero_points_[panel * width_],
          &first_further_[panel],
          further_rows_.data(),
          further_places_.data(),
          takes_shorts_};
}

void IntegerMatrix::multiply(const void* a, DType dtype, int64_t rows,
                             std::span<const int32_t> zero_points, int64_t group,
                             const SumTarget& c) const {
  constexpr int64_t kMostRows = 240, kWhole = 0;
  if (rows == 0 || layout_.columns == 0) return;
  const auto multiply_as = [&]<class T>(int64_t top, int64_t column, ProductSize part, T /*type*/) {
    const int64_t height = zero_points.size() == 1 ? std::min(part.rows, kMostRows) : 1;
    Tensor terms = Tensor::uninitialized(dtype_of<T>, {height * length_ + 3});
    std::array<int64_t, kMostRows> starts{};
    for (int64_t i = 0; i < height; ++i) starts[i] = i * length_;
    for (int64_t first = top; first < top + part.rows; first += height) {
      const int64_t count = std::min(height, top + part.rows - first);
      const int32_t zero = zero_points[first % zero_points.size()];
      prepare_row(static_cast<const char*>(a) + first * length_, dtype, zero, terms.data<T>(),
                  count * length_);
      multiply<T>({terms.data<T>(),
                   std::span(starts).first(count),
                   {&kWhole, 1},
                   prepared_zero<T>(dtype, zero)},
                  group, column, part.columns, c.from(first, 0));
    }
  };
  share_out({rows, layout_.columns, length_ / 2 + 8}, width_,
            [&](int64_t top, int64_t column, ProductSize part) {
              rows > 1 && takes_shorts_ ? multiply_as(top, column, part, int16_t{})
                                        : multiply_as(top, column, part, uint8_t{});
            });
}

}  // namespace onnxrun::ops
