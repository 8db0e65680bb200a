// What the formulas of MatMulNBits and GatherBlockQuantized share.
#pragma once

#include <bit>

#include "ops/microsoft/formulas.h"

namespace onnxrun::ops {

inline void check_blocks(const Usage& node) {
  constexpr int64_t kLongestBlock = 1 << 20;
  const auto bits = node.get<int64_t>("bits"), size = node.get<int64_t>("block_size");
  require(bits == 2 || bits == 4 || bits == 8, "attribute ", slot("bits"), " is ", bits,
          ", but must be 2, 4 or 8");
  require(
      (size >= 16 && size <= kLongestBlock && std::has_single_bit(static_cast<uint64_t>(size))) ||
          (size == 0 && is_float(node.type("data").dtype)),
      "attribute ", slot("block_size"), " is ", size, ", but must be a power of two from 16 on");
}

/// The codes in bytes along the last axis, one to a byte.
inline std::string unpacked(const std::string& value, int64_t bits) {
  if (bits == 8) return value;
  return cat("Reshape(data=BitwiseAnd(A=BitShift(X=Unsqueeze(data=", value,
             ", axes=[-1]), Y=", bits == 4 ? "[0, 4]" : "[0, 2, 4, 6]",
             ", direction=\"RIGHT\"), B=", (1 << bits) - 1, "), shape=[Shape(data=", value,
             ", end=-1), Shape(data=", value, ", start=-1) * ", 8 / bits, "], allowzero=1)");
}

}  // namespace onnxrun::ops
