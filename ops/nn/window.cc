#include "ops/nn/window.h"

#include <algorithm>

#include "ops/support/operands.h"
#include "ops/support/strided.h"
#include "runtime/core/limits.h"

namespace onnxrun::ops {
namespace {

// The i in [0, count) for which start + i * step is in [0, length).
Interval steps_within(int64_t start, int64_t step, int64_t count, int64_t length) {
  if (start >= 0 && start + (count - 1) * step < length) return {0, count};
  const int64_t begin = std::clamp<int64_t>(ceil_divide(-start, step), 0, count);
  return {begin, std::clamp(ceil_divide(length - start, step), begin, count)};
}

// Bounded lengths let the rest of the geometry add them without checks.
int64_t bounded(int64_t length) {
  require(length <= kMaxElements, "the window spans ", length, " elements, which is too many");
  return length;
}

int64_t span_of(int64_t count, int64_t step) { return bounded(checked_multiply(count - 1, step)); }
int64_t extent_of(const WindowAxis& axis) { return span_of(axis.taps, axis.dilation) + 1; }

// With a length that any real window fits in, for each that is not a number.
Shape with_stand_ins(std::span<const Length> lengths) {
  Shape shape;
  for (const Length& length : lengths) shape.push_back(length.number().value_or(int64_t{1} << 30));
  return shape;
}

bool has_attribute(const Node& node, std::string_view name) {
  return std::ranges::count(node.schema().attributes, name, &AttributeSlot::name) > 0;
}

Shape read_list(const Node& node, std::string_view name, int64_t least) {
  const Shape list =
      has_attribute(node, name) ? node.find_attribute<Shape>(name).value_or(Shape()) : Shape();
  for (const int64_t value : list) {
    require(value >= least, slot(name), " is ", list, ", but each must be at least ", least);
    require(value <= kMaxElements, slot(name), " is ", list, ", which is too large");
  }
  return list;
}

void check_length(const Shape& list, std::string_view name, size_t rank, size_t per_axis = 1) {
  require(list.empty() || list.size() == rank * per_axis, slot(name), " is ", list, ", but needs ",
          rank * per_axis, " values for an input with ", rank, " spatial axes");
}

}  // namespace

Shape Images::shape(Channels layout) const {
  Shape shape;
  shape.reserve(spatial.size() + 2);
  shape.push_back(batch);
  if (layout == Channels::First) shape.push_back(channels);
  for (const int64_t length : spatial) shape.push_back(length);
  if (layout == Channels::Last) shape.push_back(channels);
  return shape;
}

Images images_of(const Tensor& tensor, SlotName slot, Channels layout) {
  const Shape& shape = tensor.shape();
  require(tensor.rank() >= 3, slot, " has shape ", shape,
          ", but needs a batch axis, a channel axis and at least one more");
  if (layout == Channels::First) return {shape[0], shape[1], {shape.begin() + 2, shape.end()}};
  return {shape[0], shape.back(), {shape.begin() + 1, shape.end() - 1}};
}

std::span<const Length> spatial_lengths(const Lengths& shape, SlotName slot) {
  if (shape.size() >= 3) return std::span(shape).subspan(2);
  fail(slot, " has shape ", to_string(shape),
       ", but needs a batch axis, a channel axis and at least one more");
}

Tensor to_channels_last(const Tensor& images) {
  std::vector<int64_t> order = all_axes(images.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(images, order);
}

Tensor to_channels_first(const Tensor& images) {
  std::vector<int64_t> order = all_axes(images.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(images, order);
}

Interval WindowAxis::taps_on_image(int64_t position) const {
  return steps_within(pixel(position, 0), dilation, taps, pixels);
}

Interval WindowAxis::taps_on_padded_image(int64_t position) const {
  return steps_within(position * stride, dilation, taps, before + pixels + after);
}

Interval WindowAxis::positions_on_image(int64_t tap) const {
  return steps_within(pixel(0, tap), stride, positions, pixels);
}

Shape lengths(const Window& window, int64_t WindowAxis::* which) {
  Shape shape(window.size());
  for (size_t i = 0; i < window.size(); ++i) shape[i] = window[i].*which;
  return shape;
}

bool is_pointwise(const Window& window) {
  return std::ranges::all_of(window, [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  });
}

WindowSlice::WindowSlice(const Window& whole, Interval pixels) : window(whole) {
  const WindowAxis& axis = whole.front();
  const auto first_reaching = [&](int64_t pixel, int64_t tap) {
    return std::clamp<int64_t>(ceil_divide(pixel - axis.pixel(0, tap), axis.stride), 0,
                               axis.positions);
  };
  first_position = first_reaching(pixels.begin, axis.taps - 1);
  window.front().pixels = pixels.count();
  window.front().positions = first_reaching(pixels.end, 0) - first_position;
  window.front().before += pixels.begin - first_position * axis.stride;
}

void for_each_run(const Window& window, int64_t tap, Interval positions,
                  FunctionRef<void(const TapRun&)> visit) {
  const WindowAxis& last = window.back();
  const Interval columns = last.positions_on_image(tap % last.taps);
  for (int64_t row = positions.begin / last.positions; row * last.positions < positions.end;
       ++row) {
    const int64_t row_start = row * last.positions;
    const int64_t begin = std::max(columns.begin, positions.begin - row_start);
    int64_t count = std::min(columns.end, positions.end - row_start) - begin;
    int64_t pixel = last.pixel(begin, tap % last.taps), pitch = last.pixels;
    int64_t outer_position = row, outer_tap = tap / last.taps;
    for (auto axis = window.rbegin() + 1; axis != window.rend() && count > 0; ++axis) {
      const int64_t at = axis->pixel(outer_position % axis->positions, outer_tap % axis->taps);
      if (at < 0 || at >= axis->pixels) count = 0;
      if (count > 0) pixel += at * pitch;
      pitch *= axis->pixels;
      outer_position /= axis->positions;
      outer_tap /= axis->taps;
    }
    if (count > 0) visit({row_start + begin, pixel, count, last.stride});
  }
}

WindowAttributes::WindowAttributes(const Node& node)
    : kernel_shape_(read_list(node, "kernel_shape", 1)),
      strides_(read_list(node, "strides", 1)),
      dilations_(read_list(node, "dilations", 1)),
      pads_(read_list(node, "pads", 0)),
      output_padding_(read_list(node, "output_padding", 0)),
      output_shape_(read_list(node, "output_shape", 0)),
      ceil_mode_(has_attribute(node, "ceil_mode") && node.flag("ceil_mode")) {
  // Some converters write an empty string for the default.
  if (!has_attribute(node, "auto_pad") ||
      node.find_attribute<std::string>("auto_pad").value_or("").empty())
    return;
  auto_pad_ = node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::NotSet},
                                                {"VALID", AutoPad::Valid},
                                                {"SAME_UPPER", AutoPad::SameUpper},
                                                {"SAME_LOWER", AutoPad::SameLower}});
  if (auto_pad_ == AutoPad::NotSet) return;
  if (std::ranges::any_of(pads_, [](int64_t pad) { return pad != 0; }))
    node.warn(cat("'auto_pad' takes the place of 'pads', which is ", pads_));
  pads_.clear();
  // The standard's formulas for automatic padding give the same lengths in both modes.
  ceil_mode_ = false;
}

Window WindowAttributes::unplaced(size_t rank, const Shape& taps) const {
  require(kernel_shape_.empty() || kernel_shape_ == taps, slot("kernel_shape"), " is ",
          kernel_shape_, ", but the weights have a kernel of ", taps);
  require(taps.size() == rank, slot("kernel_shape"), " is ", taps, ", but the input has ", rank,
          " spatial axes");
  check_length(strides_, "strides", rank);
  check_length(dilations_, "dilations", rank);
  check_length(pads_, "pads", rank, 2);
  Window window(rank);
  for (size_t i = 0; i < rank; ++i) {
    require(taps[i] > 0, "the kernel has shape ", taps, ", but each length must be at least 1");
    window[i].taps = taps[i];
    if (!strides_.empty()) window[i].stride = strides_[i];
    if (!dilations_.empty()) window[i].dilation = dilations_[i];
    if (!pads_.empty()) window[i].before = pads_[i], window[i].after = pads_[rank + i];
  }
  return window;
}

bool WindowAttributes::pads_to_same() const {
  return auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower;
}

// A negative total is pixels that no window reaches. They are at the end.
void WindowAttributes::split_padding(WindowAxis& axis, int64_t total) const {
  axis.before = total <= 0 ? 0 : auto_pad_ == AutoPad::SameUpper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

Window WindowAttributes::over(const Shape& pixels, const Shape& taps) const {
  Window window = unplaced(pixels.size(), taps);
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    axis.pixels = bounded(pixels[i]);
    const int64_t extent = extent_of(axis);
    if (pads_to_same()) {
      axis.positions = ceil_divide(axis.pixels, axis.stride);
      split_padding(
          axis, std::max<int64_t>(span_of(axis.positions, axis.stride) + extent - axis.pixels, 0));
      continue;
    }
    const int64_t padded = axis.before + axis.pixels + axis.after;
    axis.positions = (ceil_mode_ ? ceil_divide : floor_divide)(padded - extent, axis.stride) + 1;
    require(axis.positions >= 0, "the window spans ", extent, " elements of axis ", i + 2,
            ", but the input has only ", padded, " there, padding included");
    if (ceil_mode_ && axis.positions > 0 && axis.pixel(axis.positions - 1, 0) >= axis.pixels)
      --axis.positions;
  }
  return window;
}

Window WindowAttributes::with_positions(const Shape& positions, const Shape& taps) const {
  const size_t rank = positions.size();
  Window window = unplaced(rank, taps);
  check_length(output_padding_, "output_padding", rank);
  // Old exporters list the batch and the channels too.
  if (output_shape_.size() != rank + 2) check_length(output_shape_, "output_shape", rank);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window[i];
    axis.positions = bounded(positions[i]);
    const int64_t extra = output_padding_.empty() ? 0 : output_padding_[i];
    require(extra < std::max(axis.stride, axis.dilation), slot("output_padding"), " is ",
            output_padding_, ", but each must be less than its stride or its dilation");
    const int64_t whole = span_of(axis.positions, axis.stride) + extent_of(axis) + extra;
    if (!output_shape_.empty()) {
      split_padding(axis, whole - output_shape_[output_shape_.size() - rank + i]);
    } else if (pads_to_same()) {
      split_padding(axis, whole - axis.positions * axis.stride);
    }
    axis.pixels = whole - axis.before - axis.after;
    require(axis.pixels >= 0, "axis ", i + 2, " of the output would have length ", axis.pixels);
    axis.after -= extra;
  }
  return window;
}

Lengths WindowAttributes::positions_over(std::span<const Length> pixels, const Shape& taps) const {
  Lengths positions;
  for (const WindowAxis& axis : over(with_stand_ins(pixels), taps)) {
    const Length& length = pixels[positions.size()];
    const Length room = length + (axis.before + axis.after - extent_of(axis));
    positions.push_back(length.is_number() ? axis.positions
                        : pads_to_same()   ? ceil_divide(length, axis.stride)
                        : ceil_mode_       ? Length()
                                           : floor_divide(room, axis.stride) + 1);
  }
  return positions;
}

Lengths WindowAttributes::pixels_under(std::span<const Length> positions, const Shape& taps) const {
  Lengths pixels;
  for (const WindowAxis& axis : with_positions(with_stand_ins(positions), taps)) {
    const Length further = positions[pixels.size()] - axis.positions;
    pixels.push_back(axis.pixels + further * (output_shape_.empty() ? axis.stride : 0));
  }
  return pixels;
}

std::vector<AttributeSlot> window_attribute_slots() {
  std::vector<AttributeSlot> slots{{"auto_pad", Attribute::Kind::String},
                                   {"ceil_mode", Attribute::Kind::Int}};
  for (const char* name :
       {"kernel_shape", "strides", "dilations", "pads", "output_padding", "output_shape"}) {
    slots.push_back({name, Attribute::Kind::Ints});
  }
  return slots;
}

}  // namespace onnxrun::ops
