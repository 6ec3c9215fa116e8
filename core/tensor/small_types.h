// The floats of 8 and 4 bits, and the integers of 4 and 2. They are storage: a tensor has one in
// the low bits of each byte, as NumPy's ml_dtypes does, and only a file packs several into a byte.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <string>

#include "tare/tensor.h"

namespace tare::internal {

class TensorFactory;

/// How a number that a type lacks becomes one that it has.
struct SmallRounding {
  enum class Direction : uint8_t { up, down, nearest };

  /// What is out of range becomes the nearest number. If not, it becomes infinite or NaN, and an
  /// integer keeps its low bits.
  bool saturates = true;
  /// For powers of two. Other floats go to the nearest, and integers do if they saturate.
  Direction direction = Direction::up;
};

class SmallType {
 public:
  constexpr explicit SmallType(DataType type) : format_(format_of(type)) {}

  /// 0 for a type that is not small.
  constexpr int bits() const { return format_.bits; }
  constexpr bool is_integer() const {
    return format_.kind == Kind::signed_integer || format_.kind == Kind::unsigned_integer;
  }
  /// The least of the ordinary types that holds all its values.
  constexpr DataType wider() const {
    if (!is_integer()) {
      return DataType::float32;
    }
    return format_.kind == Kind::signed_integer ? DataType::int8 : DataType::uint8;
  }

  constexpr float decode(uint8_t byte) const {
    const int code = byte & mask();
    if (is_integer()) {
      return static_cast<float>(code > format_.largest ? code - mask() - 1 : code);
    }
    if (format_.kind == Kind::power_of_two) {
      return code > format_.largest ? not_a_number : power_of_two(code - format_.bias);
    }
    if (format_.kind == Kind::one_zero && code == sign()) {
      return not_a_number;
    }
    const float magnitude = decode_magnitude(code & ~sign());
    return (code & sign()) != 0 ? -magnitude : magnitude;
  }

  constexpr uint8_t encode(float value, SmallRounding rounding = {}) const {
    if (is_integer()) {
      return static_cast<uint8_t>(encode_integer(value, rounding.saturates) & mask());
    }
    return static_cast<uint8_t>(format_.kind == Kind::power_of_two
                                    ? encode_power(value, rounding)
                                    : encode_float(value, rounding.saturates));
  }

 private:
  enum class Kind : uint8_t {
    signed_integer,
    unsigned_integer,
    power_of_two,
    /// As in IEEE 754, with infinities and NaNs.
    infinite,
    /// With NaN in the last place, and no infinity.
    finite,
    /// With NaN in the place of -0, and no infinity.
    one_zero,
    numbers_only,
  };

  struct Format {
    int bits = 0;
    Kind kind = Kind::numbers_only;
    /// The code of the largest finite value.
    int largest = 0;
    int fraction_bits = 0;
    int bias = 0;
    /// The code that NaN is given.
    int nan = 0;
  };

  static constexpr Format format_of(DataType type) {
    switch (type) {
      case DataType::float8_e4m3fn:
        return {8, Kind::finite, 0x7E, 3, 7, 0x7F};
      case DataType::float8_e4m3fnuz:
        return {8, Kind::one_zero, 0x7F, 3, 8, 0x80};
      case DataType::float8_e5m2:
        return {8, Kind::infinite, 0x7B, 2, 15, 0x7E};
      case DataType::float8_e5m2fnuz:
        return {8, Kind::one_zero, 0x7F, 2, 16, 0x80};
      case DataType::float8_e8m0fnu:
        return {8, Kind::power_of_two, 0xFE, 0, 127, 0xFF};
      case DataType::float4_e2m1fn:
        return {4, Kind::numbers_only, 0x7, 1, 1, 0x8};
      case DataType::int4:
        return {4, Kind::signed_integer, 7};
      case DataType::uint4:
        return {4, Kind::unsigned_integer, 15};
      case DataType::int2:
        return {2, Kind::signed_integer, 1};
      case DataType::uint2:
        return {2, Kind::unsigned_integer, 3};
      default:
        return {};
    }
  }

  static constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
  // Of float32.
  static constexpr int wide_fraction_bits = 23;
  static constexpr int wide_bias = 127;
  static constexpr int32_t wide_infinity = 0x7F800000;
  static constexpr int32_t wide_magnitude = 0x7FFFFFFF;

  static constexpr float power_of_two(int exponent) {
    return exponent > -wide_bias
               ? std::bit_cast<float>((exponent + wide_bias) << wide_fraction_bits)
               : 0x1p-127F;
  }

  /// Floats this large are 1 apart, so the sum rounds, with ties to even.
  static constexpr int nearest_integer(float small) {
    return static_cast<int>((small + 0x1.8p23F) - 0x1.8p23F);
  }

  constexpr int mask() const { return (1 << format_.bits) - 1; }
  constexpr int sign() const { return 1 << (format_.bits - 1); }

  constexpr float decode_magnitude(int code) const {
    if (code > format_.largest) {
      return format_.kind == Kind::infinite && code == format_.largest + 1
                 ? std::numeric_limits<float>::infinity()
                 : not_a_number;
    }
    const int one = 1 << format_.fraction_bits;
    const int exponent = code < one ? 1 : code / one;
    return static_cast<float>(code < one ? code : one + code % one) *
           power_of_two(exponent - format_.bias - format_.fraction_bits);
  }

  constexpr int encode_integer(float value, bool saturates) const {
    if (!saturates) {
      // Larger floats have no low bits.
      return value > -0x1p30F && value < 0x1p30F ? static_cast<int>(value) : 0;
    }
    const int lowest = format_.largest - mask();
    if (value > static_cast<float>(format_.largest)) {
      return format_.largest;
    }
    return value > static_cast<float>(lowest) ? nearest_integer(value) : lowest;
  }

  constexpr int encode_power(float value, SmallRounding rounding) const {
    constexpr auto least = std::bit_cast<int32_t>(0x1p-127F);
    constexpr auto most = std::bit_cast<int32_t>(0x1p127F);
    const int32_t word = std::bit_cast<int32_t>(value) & wide_magnitude;
    if (word > wide_infinity || (!rounding.saturates && (word < least || word > most))) {
      return format_.nan;
    }
    if (word < least || word > most) {
      return word < least ? 0 : format_.largest;
    }
    // The least power is subnormal in float32, and so has a bit less of fraction.
    const int32_t step = word < 2 * least ? least : 2 * least;
    const int32_t fraction = word % step;
    const bool goes_up = rounding.direction == SmallRounding::Direction::nearest
                             ? fraction >= step / 2
                             : rounding.direction == SmallRounding::Direction::up && fraction > 0;
    return (word >> wide_fraction_bits) + (goes_up ? 1 : 0);
  }

  constexpr int encode_float(float value, bool saturates) const {
    const int32_t word = std::bit_cast<int32_t>(value) & wide_magnitude;
    const int sign_bit = std::bit_cast<int32_t>(value) < 0 ? sign() : 0;
    if (word > wide_infinity) {
      return sign_bit | format_.nan;
    }
    const int dropped = wide_fraction_bits - format_.fraction_bits;
    const auto magnitude = std::bit_cast<float>(word);
    const int32_t rounded = word + (1 << (dropped - 1)) - 1 + ((word >> dropped) & 1);
    int code =
        magnitude < power_of_two(1 - format_.bias)
            ? nearest_integer(magnitude * power_of_two(format_.bias - 1 + format_.fraction_bits))
            : (rounded >> dropped) - ((wide_bias - format_.bias) << format_.fraction_bits);
    if (code > format_.largest) {
      code = format_.largest + (saturates || format_.kind == Kind::numbers_only ? 0 : 1);
    }
    return code == 0 && format_.kind == Kind::one_zero ? 0 : sign_bit | code;
  }

  Format format_;
};

constexpr bool is_small(DataType type) { return SmallType(type).bits() > 0; }

/// What `count` elements of any type take in an ONNX file.
uint64_t stored_bytes(DataType type, int64_t count);
/// The bytes of a host tensor of any type, as such a file has them.
std::string stored_form(const Tensor& tensor);
/// Spreads out a host tensor that begins with those bytes.
void unpack_in_place(Tensor& tensor);

/// A host tensor in `SmallType::wider`, or the tensor itself if its type is not small.
Tensor in_ordinary_type(const Tensor& tensor, const TensorFactory& memory);

}  // namespace tare::internal
