// The fast convolutions, of float32. Which one runs depends on the geometry alone.
#pragma once

#include <vector>

#include "ops/linear/packed_matrix.h"
#include "ops/nn/conv_epilogue.h"
#include "ops/nn/convolution.h"

namespace onnxrun::ops {

/// A convolution's weights, laid out for the method that suits their shape.
class ConvFilters {
 public:
  enum class Method : uint8_t {
    Panels,       ///< A matrix product for each group.
    Dots,         ///< The same, with too few filters to fill a panel.
    Channelwise,  ///< Groups so narrow that a vector takes several.
  };

  ConvFilters(const Convolution& convolution, const Tensor& weights);
  Tensor restore() const;

  Method method;
  /// One for each group, of [taps, inputs] by outputs. Transposed: of inputs by [taps, outputs].
  std::vector<PackedMatrix> panels;
  /// For dots, [groups, outputs, taps, inputs]. Channelwise, [taps, inputs, groups, outputs].
  Tensor elements;

 private:
  Shape grouped_shape_, order_;
};

struct ConvJob {
  int64_t inputs() const { return convolution.input.channels / convolution.groups; }
  int64_t outputs() const { return convolution.output.channels / convolution.groups; }
  /// Of the whole batch of results.
  int64_t pixels() const {
    return convolution.output.batch * element_count(convolution.output.spatial);
  }

  const Convolution& convolution;
  const ConvFilters& filters;
  const float *x, *bias;  ///< `bias` may be null.
  float* y;
  Epilogue::Steps epilogue;
  const Bounds<float>* bounds = nullptr;  ///< For the methods that can clip as they store.
};

/// The first two take channels first, and a ConvJob channels last.
enum class ConvRoute : uint8_t { Plain, Lines, Job };
/// For images that come and go in this layout.
ConvRoute fastest_route(const Convolution& convolution, Channels layout);

/// The results that convolve_lines() takes as one line.
int64_t line_length(const Window& window);
Tensor convolve_lines(const Convolution& convolution, const Tensor& x, const Tensor& w,
                      const Tensor* bias);

void convolve_fast(const ConvJob& job);

// A job's methods.
void convolve_by_product(const ConvJob& job);
void convolve_transposed_by_product(const ConvJob& job);
/// Whether each vector of outputs finds its inputs in one vector, or in one group.
bool fits_channelwise(int64_t groups, int64_t inputs, int64_t outputs);
void convolve_channelwise(const ConvJob& job);
bool winograd_wins(const ConvJob& job);
/// False if a sum was not finite. It may then have spoilt its neighbours, and `y` is undefined.
bool convolve_by_winograd(const ConvJob& job);

}  // namespace onnxrun::ops
