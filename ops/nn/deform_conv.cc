#include <algorithm>
#include <cmath>

#include "ops/nn/conv_plain.h"
#include "ops/support/operands.h"
#include "ops/support/shape_rules.h"
#include "runtime/core/dispatch.h"

namespace onnxrun::ops {
namespace {

// Gathers patches whose taps are moved by learned offsets, and read between the pixels.
template <class T>
class DeformedImages {
 public:
  DeformedImages(const Convolution& convolution, int64_t offset_groups, const Tensor& x,
                 const Tensor& offsets, const Tensor* mask)
      : convolution_(convolution),
        offset_groups_(offset_groups),
        taps_(count_of(convolution.window, &WindowAxis::taps)),
        pixels_(element_count(convolution.input.spatial)),
        positions_(element_count(convolution.output.spatial)),
        x_(x.data<T>()),
        offsets_(offsets.data<T>()),
        mask_(mask ? mask->data<T>() : nullptr) {}

  void operator()(const Patches& patches) const {
    const int64_t channels = convolution_.input.channels;
    const int64_t per_group = channels / convolution_.groups, sharing = channels / offset_groups_;
    const int64_t first = patches.group * per_group;
    for (int64_t begin = first, end = 0; begin < first + per_group; begin = end) {
      end = std::min(first + per_group, (begin / sharing + 1) * sharing);
      T* rows =
          static_cast<T*>(patches.elements) + (begin - first) * taps_ * patches.positions.count();
      gather(patches.image * offset_groups_ + begin / sharing, patches.positions,
             x_ + (patches.image * channels + begin) * pixels_, end - begin, rows);
    }
  }

 private:
  struct Corner {
    int64_t pixel;
    T weight;
  };

  // For channels that share the offsets of `field`.
  void gather(int64_t field, Interval positions, const T* image, int64_t channels, T* rows) const {
    std::vector<Corner> corners, spare;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for (int64_t position = positions.begin; position < positions.end; ++position) {
        const bool is_defined = find_corners(field, tap, position, corners, spare);
        const T scale = mask_ ? mask_[(field * taps_ + tap) * positions_ + position] : 1;
        for (int64_t c = 0; c < channels; ++c) {
          T sample = is_defined ? 0 : NAN;
          for (const Corner& corner : corners)
            sample += corner.weight * image[c * pixels_ + corner.pixel];
          rows[(c * taps_ + tap) * positions.count() + position - positions.begin] = scale * sample;
        }
      }
    }
  }

  // The pixels of the image around one tap. False if an offset is NaN.
  bool find_corners(int64_t field, int64_t tap, int64_t position, std::vector<Corner>& corners,
                    std::vector<Corner>& spare) const {
    const Window& window = convolution_.window;
    const T* offsets =
        offsets_ + (field * taps_ + tap) * std::ssize(window) * positions_ + position;
    corners.assign(1, {0, 1});
    int64_t pitch = 1;
    for (int64_t a = std::ssize(window); a-- > 0;) {
      const WindowAxis& axis = window[a];
      const double at =
          static_cast<double>(axis.pixel(position % axis.positions, tap % axis.taps)) +
          offsets[a * positions_];
      if (std::isnan(at)) return false;
      const double low = std::floor(at);
      spare.clear();
      for (const double near : {low, low + 1}) {
        const auto weight = static_cast<T>(1 - std::abs(at - near));
        if (near < 0 || near >= static_cast<double>(axis.pixels) || weight == 0) continue;
        for (const Corner& corner : corners)
          spare.push_back(
              {corner.pixel + static_cast<int64_t>(near) * pitch, corner.weight * weight});
      }
      corners.swap(spare);
      pitch *= axis.pixels;
      position /= axis.positions;
      tap /= axis.taps;
    }
    return true;
  }

  const Convolution& convolution_;
  int64_t offset_groups_, taps_, pixels_, positions_;
  const T *x_, *offsets_, *mask_;
};

Kernel deform_conv(const Node& node) {
  node.widen_halves();
  const ConvolutionSlots slots(node, "X", "W");
  const auto offset = node.required("offset");
  const auto bias = node.optional("B");
  const auto mask = node.optional("mask");
  const auto output = node.output();
  const auto offset_groups = node.attribute<int64_t>("offset_group");
  return [=](Frame& frame) {
    const Convolution convolution = slots.measure(frame);
    const Images& y = convolution.output;
    require(offset_groups > 0 && convolution.input.channels % offset_groups == 0,
            slot("offset_group"), " is ", offset_groups, ", but must divide the ",
            convolution.input.channels, " channels of ", slots.input);
    const int64_t taps = count_of(convolution.window, &WindowAxis::taps);
    const auto check_field = [&](const Tensor* field, SlotName name, int64_t per_tap) {
      const Shape wanted =
          Images{y.batch, checked_multiply(offset_groups, taps * per_tap), y.spatial}.shape();
      if (field && field->shape() != wanted)
        fail(name, " has shape ", field->shape(), ", but needs ", wanted);
    };
    check_field(&frame[offset], offset, std::ssize(y.spatial));
    check_field(frame[mask], mask, 1);
    dispatch(kFloats, frame[slots.input].dtype(), [&]<class T>() {
      const DeformedImages<T> images(convolution, offset_groups, frame[slots.input], frame[offset],
                                     frame[mask]);
      frame.set(output, convolve_patches(convolution, frame[slots.weights],
                                         checked_bias(frame, bias, y.channels), images));
    });
  };
}

}  // namespace

void register_deform_conv(Registry& registry) {
  registry.add("DeformConv", {deform_conv, convolution_rule("X", "W")});
}

}  // namespace onnxrun::ops
