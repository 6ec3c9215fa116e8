// Vectors of bytes, widened to 32 bits a lane. This is compiled once for each of Highway's targets.
#if defined(TARE_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_BYTES_INL_H
#undef TARE_BYTES_INL_H
#else
#define TARE_BYTES_INL_H
#endif

#include "ops/cpu/simd-inl.h"
#include "ops/quantized/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

using WholeTag = hn::RebindToSigned<Tag>;
using Whole = hn::Vec<WholeTag>;
inline constexpr WholeTag whole_tag;
inline constexpr hn::Rebind<uint8_t, Tag> byte_tag;

HWY_INLINE Whole splat_whole(int32_t value) { return hn::Set(whole_tag, value); }
HWY_INLINE Whole load_whole(const int32_t* source) { return hn::LoadU(whole_tag, source); }

/// Reads only the first `count` bytes, if that is less than a vector. They are taken as unsigned.
HWY_INLINE Whole load_bytes(const uint8_t* source, int64_t count) {
  if (count >= lanes) {
    return hn::PromoteTo(whole_tag, hn::LoadU(byte_tag, source));
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<uint8_t, lanes> part{};
  std::copy_n(source, count, part.data());
  return hn::PromoteTo(whole_tag, hn::LoadU(byte_tag, part.data()));
#else
  return hn::PromoteTo(whole_tag, hn::MaskedLoad(hn::FirstN(byte_tag, count), byte_tag, source));
#endif
}

/// Stores the low byte of each of the first `count` lanes.
HWY_INLINE void store_bytes(Whole value, uint8_t* destination, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (count < lanes) {
    _mm512_mask_cvtepi32_storeu_epi8(destination, hn::FirstN(whole_tag, count).raw, value.raw);
  } else {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(destination),
                     _mm512_maskz_cvtepi32_epi8(0xFFFF, value.raw));
  }
#else
  const auto bytes = hn::DemoteTo(byte_tag, hn::And(value, splat_whole(0xFF)));
  if (count < lanes) {
    std::array<uint8_t, lanes> part{};
    hn::StoreU(bytes, byte_tag, part.data());
    std::copy_n(part.data(), count, destination);
  } else {
    hn::StoreU(bytes, byte_tag, destination);
  }
#endif
}

/// A Rounding, with its bits.
class ByteWriter {
 public:
  HWY_INLINE explicit ByteWriter(Rounding rounding)
      : low_(splat(rounding.low)), high_(splat(rounding.high)), zero_(splat_whole(rounding.zero)) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    shift_ = hn::Set(Octets(), static_cast<uint8_t>(rounding.shift));
    unsigned_low_ =
        hn::Set(Octets(), static_cast<uint8_t>(rounding(rounding.low) ^ rounding.shift));
    unsigned_zero_ = splat_whole((rounding.zero + rounding.shift) * 0x10001);
#endif
  }

  HWY_INLINE void operator()(Vector steps, uint8_t* destination, int64_t count) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
    const Vector raised = hn::Max(steps, low_);  // x86 prefers the second operand to NaN.
#else
    const Vector raised = hn::IfThenElse(hn::Gt(steps, low_), steps, low_);
#endif
    // The sum's last bits are the rounded number's.
    const Vector rounded = hn::Add(hn::Min(raised, high_), splat(0x1.8p23F));
    store_bytes(hn::Add(hn::BitCast(whole_tag, rounded), zero_), destination, count);
  }

  /// Neighbouring vectors, of which only the last may be partly filled.
  template <size_t vectors>
  HWY_INLINE void operator()(const Vectors<vectors>& steps, uint8_t* destination,
                             int64_t count) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // Narrowing four together takes half the instructions. Whatever has no int32, such as NaN,
    // becomes the least one.
    static_assert(vectors <= 4);
    const auto whole = [&](size_t index) HWY_ATTR {
      return _mm512_maskz_cvtps_epi32(0xFFFF,
                                      hn::Min(high_, steps[std::min(index, vectors - 1)]).raw);
    };
    const auto pair = [&](size_t first) HWY_ATTR {
      return _mm512_adds_epi16(_mm512_packs_epi32(whole(first), whole(first + 1)),
                               unsigned_zero_.raw);
    };
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i mixed = _mm512_packus_epi16(pair(0), pair(vectors > 2 ? 2 : 0));
    const hn::Vec<Octets> bytes{_mm512_maskz_permutexvar_epi32(0xFFFF, order, mixed)};
    hn::BlendedStore(hn::Xor(hn::Max(bytes, unsigned_low_), shift_), hn::FirstN(Octets(), count),
                     Octets(), destination);
#else
    for (size_t index = 0; index < vectors; ++index, destination += lanes, count -= lanes) {
      (*this)(steps[index], destination, index + 1 < vectors ? lanes : count);
    }
#endif
  }

 private:
  Vector low_;
  Vector high_;
  Whole zero_;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  using Octets = hn::ScalableTag<uint8_t>;
  hn::Vec<Octets> shift_;
  hn::Vec<Octets> unsigned_low_;
  /// In 16 bits.
  Whole unsigned_zero_;
#endif
};

/// Calls `visit.operator()<vectors>(at, count)` on stretches of up to four vectors.
HWY_INLINE void for_each_stretch(int64_t count, const auto& visit) {
  int64_t at = 0;
  for (; at + 3 * lanes < count; at += 4 * lanes) {
    visit.template operator()<4>(at, std::min(count - at, 4 * lanes));
  }
  if (at + 2 * lanes < count) {
    visit.template operator()<3>(at, count - at);
  } else if (at + lanes < count) {
    visit.template operator()<2>(at, count - at);
  } else if (at < count) {
    visit.template operator()<1>(at, count - at);
  }
}

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
