// The SIMD loops between bytes and floats. Each runs on the calling thread.
#pragma once

#include "ops/quantized/bytes.h"

namespace tare::internal {

/// Bytes with what they stand for: (byte - zero) x scale.
struct ScaledBytes {
  Bytes bytes;
  int32_t zero = 0;
  float scale = 1;

  constexpr float operator[](int64_t index) const {
    return static_cast<float>(bytes[index] - zero) * scale;
  }
  constexpr ScaledBytes from(int64_t index) const {
    return {{bytes.data + index, bytes.shift}, zero, scale};
  }
};

void quantize_floats(const float* x, int64_t count, float scale, Rounding rounding, uint8_t* y);
void dequantize_bytes(ScaledBytes x, int64_t count, float* y);
/// The scales of `a` and `b` are in steps of the result's.
void add_bytes(ScaledBytes a, ScaledBytes b, int64_t count, Rounding rounding, uint8_t* y);

/// Both are NaN if an element is.
struct FloatRange {
  float least = 0;
  float largest = 0;
};

/// The least range that holds `range` and the floats.
FloatRange widen_range(FloatRange range, const float* x, int64_t count);

/// Raises each of `y` to the element of `x`, if that is larger. Both have the type of `x`.
void keep_larger_bytes(Bytes x, int64_t count, uint8_t* y);

}  // namespace tare::internal
