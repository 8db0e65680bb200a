// Sums of four products of bytes, exact where the CPU has VNNI. Include it as you would simd_inl.h.
// Highway has the instruction only in targets that many such CPUs do not meet, hence the assembly.
#if defined(ONNXRUN_BYTE_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_BYTE_DOTS_INL_H
#undef ONNXRUN_BYTE_DOTS_INL_H
#else
#define ONNXRUN_BYTE_DOTS_INL_H
#endif

#include <cstring>

#include "ops/support/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::ops::HWY_NAMESPACE {

inline constexpr bool kMayHaveVnni = HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2;

/// A CPU with AVX-512 runs the AVX2 code only in tests, which are after the loops without VNNI.
HWY_INLINE bool has_vnni() {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  return __builtin_cpu_supports("avx512vnni");
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  return __builtin_cpu_supports("avxvnni") && !__builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

using ShortTag = hn::Repartition<int16_t, IntTag>;
using Shorts = hn::Vec<ShortTag>;

/// In every lane of 32 bits.
template <class Byte>
HWY_INLINE auto four_bytes(const Byte* from) {
  int32_t four = 0;
  std::memcpy(&four, from, sizeof four);
  return hn::BitCast(hn::Repartition<Byte, IntTag>(), hn::Set(IntTag(), four));
}

/// Without VNNI: two products to each lane, which must not saturate it.
template <class Unsigned, class Signed>
HWY_INLINE Shorts add_byte_pairs(Unsigned a, Signed b, Shorts sum) {
  const Shorts pairs = hn::SatWidenMulPairwiseAdd(ShortTag(), a, b);
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  // GCC would do all the products first, and spill.
  asm("vpaddw %1, %0, %0" : "+v"(sum.raw) : "v"(pairs.raw));
#else
  sum = hn::Add(sum, pairs);
#endif
  return sum;
}

/// Only if has_vnni().
template <class Unsigned, class Signed>
HWY_INLINE Ints add_quads([[maybe_unused]] Unsigned a, [[maybe_unused]] Signed b, Ints sum) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#endif
  return sum;
}

}  // namespace onnxrun::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
