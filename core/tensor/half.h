// The two 16-bit floating-point types. They are storage: arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

#include "tare/tensor.h"

namespace tare {
namespace internal {

struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  /// Rounds to the nearest, ties to even.
  constexpr explicit Float16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFFU;
    uint32_t result = 0;
    if (magnitude > 0x7F800000U) {
      result = 0x7E00U;
    } else if (magnitude >= std::bit_cast<uint32_t>(65520.0F)) {
      result = 0x7C00U;
    } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
      // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds for us.
      result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FFU;
    } else {
      const uint32_t rounded = magnitude + 0xFFFU + ((magnitude >> 13U) & 1U);
      result = (rounded >> 13U) - ((127U - 15U) << 10U);
    }
    bits = static_cast<uint16_t>(((word >> 16U) & 0x8000U) | result);
  }

  constexpr explicit operator float() const {
    const uint32_t shifted = (bits & 0x7FFFU) << 13U;
    const float magnitude = (bits & 0x7C00U) == 0x7C00U
                                ? std::bit_cast<float>(shifted | 0x7F800000U)
                                : std::bit_cast<float>(shifted) * 0x1p112F;
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }
};

struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  /// Rounds to the nearest, ties to even.
  constexpr explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = is_nan ? word | 0x400000U : word + 0x7FFFU + ((word >> 16U) & 1U);
    bits = static_cast<uint16_t>(rounded >> 16U);
  }

  constexpr explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

template <typename T>
concept HalfFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

}  // namespace internal

template <>
inline constexpr DataType data_type_of<internal::Float16> = DataType::float16;
template <>
inline constexpr DataType data_type_of<internal::BFloat16> = DataType::bfloat16;

}  // namespace tare
