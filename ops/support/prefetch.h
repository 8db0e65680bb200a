#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace onnxrun::ops {

/// A large tensor is not in cache, and the hardware's own prefetcher stops at each page.
inline constexpr int64_t kWriteAhead = 2048, kReadAhead = 6144;

enum class Cache : uint8_t { Second = 2, First = 3 };

/// In integers, because the address may lie past the end.
template <Cache kCache = Cache::First>
inline void prefetch(const void* at, int64_t bytes_ahead) {
  __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<uintptr_t>(at) + bytes_ahead), 0,
                     static_cast<int>(kCache));
}

/// The `count` elements that follow the next `count`, only ever to be prefetched.
template <class T>
std::span<const T> ahead_of(const T* at, int64_t count) {
  return {std::bit_cast<const T*>(std::bit_cast<uintptr_t>(at) + count * sizeof(T)),
          static_cast<size_t>(count)};
}

/// Copies one of many consecutive rows. memcpy looks ahead only within a long one.
template <class T>
void copy_row(const T* from, int64_t count, T* to) {
  constexpr int64_t kLine = 64;
  if (const int64_t bytes = count * sizeof(T); bytes <= kWriteAhead) {
    for (int64_t line = 0; line < bytes; line += kLine) prefetch(to, kWriteAhead + line);
  }
  std::copy_n(from, count, to);
}

}  // namespace onnxrun::ops
