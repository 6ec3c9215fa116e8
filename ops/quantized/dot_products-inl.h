// The two ways to add products of bytes to sums of 32 bits, for each of Highway's targets.
#if defined(TARE_DOT_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_DOT_PRODUCTS_INL_H
#undef TARE_DOT_PRODUCTS_INL_H
#else
#define TARE_DOT_PRODUCTS_INL_H
#endif

#include "ops/quantized/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

/// Each lane multiplies two 16-bit numbers by two others. x86 has an instruction for bytes too,
/// which is faster, but it saturates at 16 bits.
struct Pairs {
  /// Of the left factor.
  using Element = int16_t;
  static constexpr int64_t steps = 2;

#if HWY_TARGET == HWY_SCALAR
  static HWY_INLINE Whole load_weights(const int8_t* panel) {
    return splat_whole(static_cast<uint16_t>(panel[0]) | (panel[1] * 0x10000));
  }
  static HWY_INLINE Whole add(Whole sums, Whole left, Whole weights) {
    return hn::Add(sums, splat_whole((left.raw & 0xFFFF) * static_cast<int16_t>(weights.raw) +
                                     (left.raw >> 16) * (weights.raw >> 16)));
  }
#else
  using Halves = hn::Repartition<int16_t, WholeTag>;

  static HWY_INLINE Whole load_weights(const int8_t* panel) {
    return hn::BitCast(whole_tag,
                       hn::PromoteTo(Halves(), hn::LoadU(hn::Rebind<int8_t, Halves>(), panel)));
  }
  static HWY_INLINE Whole add(Whole sums, Whole left, Whole weights) {
    Whole rest = hn::Zero(whole_tag);
    const Whole some = hn::ReorderWidenMulAccumulate(whole_tag, hn::BitCast(Halves(), left),
                                                     hn::BitCast(Halves(), weights), rest, rest);
    return hn::Add(sums, hn::RearrangeToOddPlusEven(some, rest));
  }
#endif
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// Each lane multiplies four unsigned bytes by four signed ones. Highway 1.0 has no such operation,
/// and an intrinsic would take a target of its own, so the instruction is spelled out.
struct Quads {
  using Element = uint8_t;
  static constexpr int64_t steps = 4;

  static HWY_INLINE Whole load_weights(const int8_t* panel) {
    return load_whole(reinterpret_cast<const int32_t*>(panel));
  }
  static HWY_INLINE Whole add(Whole sums, Whole left, Whole weights) {
    auto raw = sums.raw;
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(left.raw), "x"(weights.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(left.raw), "v"(weights.raw));
#endif
    return Whole{raw};
  }
};

inline bool has_vnni() {
  return HWY_TARGET == HWY_AVX2 ? __builtin_cpu_supports("avxvnni") != 0
                                : __builtin_cpu_supports("avx512vnni") != 0;
}
#else
using Quads = Pairs;  // Never asked for.

inline bool has_vnni() { return false; }
#endif

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
