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

/// Reads bytes as floats, less a zero point.
class ByteReader {
 public:
  HWY_INLINE ByteReader(Bytes bytes, int32_t zero)
      : data_(bytes.data),
        shift_(splat_whole(bytes.shift)),
        zero_(splat_whole(zero + bytes.shift)) {}

  HWY_INLINE Vector operator()(int64_t at, int64_t count) const {
    return hn::ConvertTo(tag, hn::Sub(hn::Xor(load_bytes(data_ + at, count), shift_), zero_));
  }

 private:
  const uint8_t* data_;
  Whole shift_;
  Whole zero_;
};

/// A Rounding, with its bits.
class ByteWriter {
 public:
  HWY_INLINE explicit ByteWriter(Rounding rounding)
      : low_(splat(rounding.low)), high_(splat(rounding.high)), zero_(splat_whole(rounding.zero)) {}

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

 private:
  Vector low_;
  Vector high_;
  Whole zero_;
};

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
