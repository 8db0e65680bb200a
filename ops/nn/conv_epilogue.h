// What a fused convolution does to its result: a residual addition, and then an activation.
#pragma once

#include "ops/elementwise/row_functions.h"
#include "ops/linear/panels.h"
#include "ops/nn/window.h"

namespace onnxrun::ops {

class Epilogue {
 public:
  /// What there is to do in one run. It uses the operators' own loops.
  struct Steps {
    /// In place, on some channels of consecutive pixels of a channels-last result.
    void apply(float* y, int64_t channels, Interval pixels, Interval part) const;

    /// If these steps only clip, the bounds, and they then do nothing: the caller clips as it
    /// stores.
    std::optional<Bounds<float>> take_bounds();

    const float* addend = nullptr;
    RowFunction activation = nullptr;
    float alpha = 0, beta = 0;
  };

  explicit Epilogue(const Node& node);
  /// Adds the input and the attributes that it reads. `activation`, `alpha` and `beta` are a
  /// RowFunction.
  static void declare(Schema& schema);

  /// For a result of this shape.
  Steps steps(const Frame& frame, const Shape& shape) const;
  /// All of them, in place, if there are any.
  Tensor apply(const Frame& frame, Tensor y) const;

 private:
  OptionalInput addend_;
  Steps fixed_;
};

}  // namespace onnxrun::ops
