// IntegerConv: a convolution of bytes by constant weights, over one or two axes. See sum_slots.h.
// A band of the image is copied and padded, and the product reads its windows where they lie.
#include <algorithm>
#include <functional>
#include <mutex>

#include "ops/integer/integer_conv_transpose.h"
#include "ops/integer/sum_slots.h"
#include "ops/linear/blocks.h"
#include "ops/nn/convolution.h"
#include "ops/quantize/integer_matrix.h"
#include "runtime/core/parallel.h"
#include "runtime/step/weights.h"

namespace onnxrun::ops {
namespace {

// The pixels that some consecutive positions read.
int64_t reach(const WindowAxis& axis, int64_t positions) {
  return checked_add(checked_multiply(positions - 1, axis.stride),
                     checked_multiply(axis.taps - 1, axis.dilation) + 1);
}

// An image of one axis is a column.
struct Plane {
  explicit Plane(const Convolution& convolution)
      : down(convolution.window.front()),
        across(convolution.window.size() > 1 ? convolution.window.back() : WindowAxis{1, 1, 1}),
        channels(convolution.input.channels),
        groups(convolution.groups),
        columns(convolution.output.channels / groups),
        is_depthwise(groups == channels && columns == 1),
        joins_taps(groups == 1 && across.dilation == 1 && !is_depthwise) {}

  int64_t segments() const { return down.taps * (joins_taps ? 1 : across.taps); }
  int64_t band_width() const { return checked_multiply(reach(across, across.positions), channels); }

  WindowAxis down, across;
  int64_t channels, groups, columns;
  bool is_depthwise;
  bool joins_taps;  // The taps across lie side by side, and make one segment.
};

class Filters {
 public:
  Filters(const Weight& weights, const Plane& plane, const std::vector<int32_t>& zeros) {
    const int64_t taps = plane.down.taps * plane.across.taps, depth = plane.channels / plane.groups;
    if (plane.is_depthwise) {
      const std::vector<int32_t> given = weights.tensor().to_vector<int32_t>();
      by_channel_.resize((plane.channels + integer_panel_width()) * (taps + 1));
      for (int64_t i = 0; i < std::ssize(given); ++i)
        by_channel_[depthwise_place(i / taps, i % taps, taps)] =
            static_cast<int16_t>(given[i] - zeros[i / taps % zeros.size()]);
      return;
    }
    MatrixLayout layout{plane.groups, plane.columns, depth * taps, {}, plane.segments()};
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < depth; ++channel)
        layout.places.push_back(channel * taps + tap);
    }
    matrix_ = IntegerMatrix::of(weights, layout, zeros);
  }

  bool takes_shorts() const { return !matrix_ || matrix_->takes_shorts(); }

  // For these of each group's columns.
  template <class T>
  void apply(const Plane& plane, IntegerRows<T> rows, Interval columns, const SumTarget& y) const {
    if constexpr (std::is_same_v<T, int16_t>) {
      if (!matrix_) return multiply_channels(rows, by_channel_.data(), plane.channels, y);
    }
    for (int64_t group = 0; group < plane.groups;
         ++group, rows.data += plane.channels / plane.groups)
      matrix_->multiply(rows, group, columns.begin, columns.count(),
                        y.from(0, group * plane.columns));
  }

 private:
  std::shared_ptr<const IntegerMatrix> matrix_;
  std::vector<int16_t> by_channel_;
};

// What `count` rows of positions read, from the `first` on: as uint8, or less the zero point.
template <class T>
void copy_band(const Plane& plane, const char* image, DType dtype, int32_t zero, int64_t first,
               int64_t count, T* band) {
  const T padding = prepared_zero<T>(dtype, zero);
  const int64_t width = plane.band_width(), line = plane.across.pixels * plane.channels;
  const int64_t before = std::min(plane.across.before * plane.channels, width),
                inside = std::min(line, width - before);
  for (int64_t i = 0, rows = reach(plane.down, count); i < rows; ++i, band += width) {
    const int64_t row = plane.down.pixel(first, 0) + i;
    const int64_t filled = row >= 0 && row < plane.down.pixels ? inside : 0;
    std::fill_n(band, before, padding);
    const char* source = filled > 0 ? image + row * line : image;
    prepare_row(source, dtype, zero, band + before, filled);
    std::fill(band + before + filled, band + width, padding);
  }
  std::fill_n(band, integer_panel_width(), 0);
}

template <class T>
void convolve_bytes(const Plane& plane, const Filters& filters, const Tensor& x, int32_t zero,
                    const SumTarget& y) {
  // Enough positions to pay for copying the rows around them.
  constexpr int64_t kBandPositions = 320;
  const WindowAxis &down = plane.down, &across = plane.across;
  const int64_t batch = x.dim(0), width = plane.band_width(), panel = integer_panel_width();
  const int64_t panels = ceil_divide(plane.columns, panel), threads = thread_count();
  int64_t bands = ceil_divide(down.positions, ceil_divide(kBandPositions, across.positions));
  // A small image is shared out by its filters, if it has enough, so that each is read once.
  const int64_t parts = batch * bands < 2 * threads && panels >= 2 * threads ? threads : 1;
  if (parts == 1) bands = std::min(down.positions, ceil_divide(bands, threads) * threads);
  const int64_t height = ceil_divide(down.positions, bands);

  std::vector<int64_t> starts, segments;
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < across.positions; ++j)
      starts.push_back(i * down.stride * width + j * across.stride * plane.channels);
  }
  for (int64_t i = 0; i < down.taps; ++i) {
    for (int64_t j = 0; j < plane.segments() / down.taps; ++j)
      segments.push_back(i * down.dilation * width + j * across.dilation * plane.channels);
  }
  const int64_t cost = std::ssize(starts) * plane.channels * down.taps * across.taps *
                       (plane.columns / 16 + 1) / 4 / parts;
  parallel_for(batch * bands * parts, cost, [&](int64_t begin, int64_t end) {
    Tensor band =
        Tensor::uninitialized(dtype_of<T>, {checked_multiply(reach(down, height), width) + panel});
    for (int64_t task = begin; task < end; ++task) {
      const int64_t part = task % parts, index = task / parts % bands, image = task / parts / bands;
      const int64_t first = index * down.positions / bands,
                    count = (index + 1) * down.positions / bands - first;
      copy_band(plane, static_cast<const char*>(x.raw()) + image * (x.size() / batch), x.dtype(),
                zero, first, count, band.data<T>());
      filters.apply(
          plane,
          IntegerRows<T>{band.data<T>(), std::span(starts).first(count * across.positions),
                         segments, prepared_zero<T>(x.dtype(), zero)},
          {part * panels / parts * panel,
           std::min((part + 1) * panels / parts * panel, plane.columns)},
          y.from((image * down.positions + first) * across.positions, 0));
    }
  });
}

// Takes channels last.
using ByteConvolver =
    std::function<void(const Convolution&, const Tensor& x, int32_t zero, const SumTarget& y)>;

ByteConvolver byte_convolver(const Convolution& first, const Weight& weights,
                             const std::vector<int32_t>& zeros) {
  if (first.direction == Direction::Transposed) {
    return std::bind_front(&TransposedByteFilters::apply,
                           weights.form<TransposedByteFilters>(
                               cat(Shape(zeros.begin(), zeros.end())), [&](Weight::Source& source) {
                                 return TransposedByteFilters(source.tensor, zeros);
                               }));
  }
  return [filters = Filters(weights, Plane(first), zeros)](
             const Convolution& convolution, const Tensor& x, int32_t zero, const SumTarget& y) {
    (filters.takes_shorts() ? convolve_bytes<int16_t>
                            : convolve_bytes<uint8_t>)(Plane(convolution), filters, x, zero, y);
  };
}

template <Channels kLayout>
Kernel integer_conv(const Node& node) {
  struct Packed {
    std::once_flag packing;
    ByteConvolver convolve;
  };
  const ConvolutionSlots geometry(node, "X", "W",
                                  node.flag("transB") ? Direction::Transposed : Direction::Forward);
  const Weight weights = stored_weight_of(node, geometry.weights);
  return [=, slots = SumSlots(node), output = node.output(),
          kept = std::make_shared<Packed>()](Frame& frame) {
    const Convolution convolution = geometry.measure(frame, kLayout);
    const int64_t channels = convolution.output.channels;
    const SumSlots::Result y =
        slots.prepare(frame, convolution.output.shape(Channels::Last), channels);
    if (y.tensor.size() > 0) {
      std::call_once(kept->packing, [&] {
        kept->convolve = byte_convolver(convolution, weights, slots.w_zeros(frame, channels));
      });
      const Tensor& x = frame[geometry.input];
      kept->convolve(convolution, kLayout == Channels::Last ? x : to_channels_last(x),
                     slots.x_zero(frame), y.target);
    }
    frame.set(output, kLayout == Channels::Last ? y.tensor : to_channels_first(y.tensor));
  };
}

}  // namespace

void register_integer_conv(Registry& registry) {
  std::vector<AttributeSlot> attributes = window_attribute_slots();
  attributes.insert(attributes.end(), {{"group"}, {"transB"}});
  registry.add(SumSlots::schema("IntegerConv", attributes), integer_conv<Channels::First>);
  registry.add(SumSlots::schema("ChannelsLastIntegerConv", attributes),
               integer_conv<Channels::Last>);
}

}  // namespace onnxrun::ops
