// The geometry of a window that slides over an image, for convolutions, pools and their inverses.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "onnxrun/kernel.h"
#include "onnxrun/length.h"
#include "runtime/core/function_ref.h"
#include "runtime/core/message.h"

namespace onnxrun::ops {

/// Where a batch of images keeps its channels: [N, C, D1, ...] as in ONNX, or [N, D1, ..., C].
enum class Channels : uint8_t { First, Last };

/// A tensor's shape, read as a batch of images.
struct Images {
  int64_t batch, channels;
  Shape spatial;

  Shape shape(Channels layout = Channels::First) const;
};
/// Fails unless there is a spatial axis.
Images images_of(const Tensor& tensor, SlotName slot, Channels layout = Channels::First);

/// The same check of a shape before any run. Returns its spatial lengths.
std::span<const Length> spatial_lengths(const Lengths& shape, SlotName slot);

Tensor to_channels_last(const Tensor& images);
Tensor to_channels_first(const Tensor& images);

struct Interval {
  int64_t begin, end;
  int64_t count() const { return end - begin; }
};

/// Tap `k` of the window at position `p` lies on pixel p * stride + k * dilation - before.
struct WindowAxis {
  int64_t pixels, positions, taps;
  int64_t stride = 1, dilation = 1, before = 0, after = 0;

  int64_t pixel(int64_t position, int64_t tap) const {
    return position * stride - before + tap * dilation;
  }
  /// The taps of one position that lie on the image, or on the image and its padding.
  Interval taps_on_image(int64_t position) const;
  Interval taps_on_padded_image(int64_t position) const;
  /// The positions at which one tap lies on the image.
  Interval positions_on_image(int64_t tap) const;
};

using Window = std::vector<WindowAxis>;

/// One length of each axis: lengths(window, &WindowAxis::positions).
Shape lengths(const Window& window, int64_t WindowAxis::* which);
/// Their product.
inline int64_t count_of(const Window& window, int64_t WindowAxis::* which) {
  return element_count(lengths(window, which));
}

/// Whether each position is one pixel, and each pixel one position.
bool is_pointwise(const Window& window);

/// Some pixels along the first axis, with the positions that reach them, as a window of its own.
struct WindowSlice {
  WindowSlice(const Window& whole, Interval pixels);

  Window window;
  int64_t first_position;
};

/// Consecutive positions, at which one tap lies on pixels `step` apart. All are flat indices.
struct TapRun {
  int64_t position, pixel, count, step;
};
/// Visits, in order, those of `positions` at which the tap with this flat index is on the image.
void for_each_run(const Window& window, int64_t tap, Interval positions,
                  FunctionRef<void(const TapRun&)> visit);

/// What a node's attributes say of its window. It reads whichever of them the operator has.
class WindowAttributes {
 public:
  explicit WindowAttributes(const Node& node);

  const Shape& kernel_shape() const { return kernel_shape_; }
  /// The window over an image of this shape.
  Window over(const Shape& pixels, const Shape& taps) const;
  /// For transposed operators: the window with these positions, and the image that it implies.
  Window with_positions(const Shape& positions, const Shape& taps) const;
  /// What those two give for the other side, where lengths may be symbolic.
  Lengths positions_over(std::span<const Length> pixels, const Shape& taps) const;
  Lengths pixels_under(std::span<const Length> positions, const Shape& taps) const;

 private:
  enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

  Window unplaced(size_t rank, const Shape& taps) const;
  bool pads_to_same() const;
  void split_padding(WindowAxis& axis, int64_t total) const;

  Shape kernel_shape_, strides_, dilations_, pads_, output_padding_, output_shape_;
  AutoPad auto_pad_ = AutoPad::NotSet;
  bool ceil_mode_ = false;
};

/// The attributes that WindowAttributes reads, for the schemas of internal operators.
std::vector<AttributeSlot> window_attribute_slots();

}  // namespace onnxrun::ops
