// Conv and ConvTranspose, and their twins on channels-last data, which can fuse an Epilogue.
#include <mutex>

#include "ops/nn/conv_fast.h"
#include "ops/nn/conv_plain.h"
#include "ops/support/shape_rules.h"
#include "runtime/bind/registry_table.h"
#include "runtime/step/weights.h"

namespace onnxrun::ops {
namespace {

Weight widened_weights(const Node& node, const Input& weights) {
  node.widen_halves();
  return weight_of(node, weights);
}

class Convolver {
 public:
  Convolver(const Node& node, Direction direction)
      : slots_(node, "X", "W", direction),
        bias_(node.optional("B")),
        optimizes_(node.options().optimize),
        weights_(widened_weights(node, slots_.weights)) {}

  Tensor channels_first(const Frame& frame) const {
    const Convolution convolution = slots_.measure(frame);
    const Tensor& x = frame[slots_.input];
    const Tensor* b = checked_bias(frame, bias_, convolution.output.channels);
    const ConvRoute route = route_of(convolution, x, Channels::First);
    if (route != ConvRoute::Job) return on_planes(route, convolution, x, frame[slots_.weights], b);
    return to_channels_first(fast(convolution, frame, to_channels_last(x), b, {}));
  }

  Tensor channels_last(const Frame& frame, const Epilogue& epilogue) const {
    const Convolution convolution = slots_.measure(frame, Channels::Last);
    const Tensor& x = frame[slots_.input];
    const Tensor* b = checked_bias(frame, bias_, convolution.output.channels);
    const ConvRoute route = route_of(convolution, x, Channels::Last);
    if (route == ConvRoute::Job)
      return fast(convolution, frame, x, b,
                  epilogue.steps(frame, convolution.output.shape(Channels::Last)));
    return epilogue.apply(
        frame, to_channels_last(
                   on_planes(route, convolution, to_channels_first(x), frame[slots_.weights], b)));
  }

 private:
  struct Packed {
    std::once_flag packing;
    std::shared_ptr<const ConvFilters> filters;
  };

  ConvRoute route_of(const Convolution& convolution, const Tensor& x, Channels layout) const {
    return optimizes_ && x.dtype() == DType::Float32 ? fastest_route(convolution, layout)
                                                     : ConvRoute::Plain;
  }

  static Tensor on_planes(ConvRoute route, const Convolution& convolution, const Tensor& x,
                          const Tensor& w, const Tensor* bias) {
    return route == ConvRoute::Lines ? convolve_lines(convolution, x, w, bias)
                                     : convolve(convolution, x, w, bias);
  }

  std::shared_ptr<const ConvFilters> filters(const Convolution& convolution,
                                             const Frame& frame) const {
    if (!weights_) return std::make_shared<ConvFilters>(convolution, frame[slots_.weights]);
    std::call_once(packed_->packing, [&] {
      packed_->filters = weights_.form<ConvFilters>(
          cat(convolution.groups, ' ', static_cast<int>(convolution.direction)),
          [&](Weight::Source& source) { return ConvFilters(convolution, source.tensor); });
    });
    return packed_->filters;
  }

  Tensor fast(const Convolution& convolution, const Frame& frame, const Tensor& x,
              const Tensor* bias, const Epilogue::Steps& steps) const {
    Tensor y = Tensor::uninitialized(DType::Float32, convolution.output.shape(Channels::Last));
    convolve_fast({convolution, *filters(convolution, frame), x.data<float>(),
                   bias ? bias->data<float>() : nullptr, y.data<float>(), steps});
    return y;
  }

  ConvolutionSlots slots_;
  OptionalInput bias_;
  bool optimizes_;
  Weight weights_;
  std::shared_ptr<Packed> packed_ = std::make_shared<Packed>();
};

template <Direction kDirection>
Kernel conv(const Node& node) {
  const Convolver convolver(node, kDirection);
  const auto output = node.output();
  return [=](Frame& frame) { frame.set(output, convolver.channels_first(frame)); };
}

template <Direction kDirection>
Kernel channels_last_conv(const Node& node) {
  const Convolver convolver(node, kDirection);
  const Epilogue epilogue(node);
  const auto output = node.output();
  return [=](Frame& frame) { frame.set(output, convolver.channels_last(frame, epilogue)); };
}

// The weights keep ONNX's layout.
Schema channels_last_conv_schema(const std::string& op_type) {
  using enum Slot::Arity;
  Schema schema{.domain = std::string(kInternalDomain),
                .name = "ChannelsLast" + op_type,
                .inputs = {{"X", Required, "T"}, {"W", Required, "T"}, {"B", Optional, "T"}},
                .outputs = {{"Y"}},
                .attributes = window_attribute_slots(),
                .pure = true};
  schema.attributes.push_back({"group"});
  Epilogue::declare(schema);
  return schema;
}

}  // namespace

void register_conv_operators(Registry& registry) {
  using enum Direction;
  registry.add("Conv", {conv<Forward>, convolution_rule("X", "W")});
  registry.add("ConvTranspose", {conv<Transposed>, convolution_rule("X", "W", Transposed)});
  registry.add(channels_last_conv_schema("Conv"), channels_last_conv<Forward>);
  registry.add(channels_last_conv_schema("ConvTranspose"), channels_last_conv<Transposed>);
}

}  // namespace onnxrun::ops
