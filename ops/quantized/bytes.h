// Tensors of int8 or uint8, read and written by one piece of code on every device.
#pragma once

#include <limits>

#include "core/op/kernel.h"

namespace tare::internal {

using ByteTypes = TypeList<int8_t, uint8_t>;

/// What to add to a value of the type to make it unsigned. On its bits, that is an exclusive or.
constexpr int32_t unsigned_shift(DataType type) { return type == DataType::int8 ? 0x80 : 0; }

struct Bytes {
  /// Null stands for zeros, as a zero point that is left out does.
  const uint8_t* data = nullptr;
  int32_t shift = 0;

  static Bytes of(const Tensor* tensor) {
    return tensor != nullptr ? Bytes{elements<uint8_t>(*tensor), unsigned_shift(tensor->type())}
                             : Bytes();
  }

  constexpr int32_t operator[](int64_t index) const {
    return data != nullptr ? (data[index] ^ shift) - shift : 0;
  }
};

/// The real numbers that a result is held between before it is rounded: a fused Relu or Clip.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  static Bounds of(const Node& node) {
    return {node.attribute("min", Bounds().low), node.attribute("max", Bounds().high)};
  }
};

/// Turns a number of steps of the result's scale into its byte, as QuantizeLinear does.
struct Rounding {
  float low = 0;
  float high = 0;
  int32_t zero = 0;
  /// The `unsigned_shift` of the result's type.
  int32_t shift = 0;

  static constexpr Rounding to(int32_t shift, float scale, int32_t zero, Bounds bounds = {}) {
    const auto least = static_cast<float>(-shift - zero);
    const Rounding whole{least, least + 255, zero, shift};
    return {bounds.low == Bounds().low ? whole.low : whole.hold(bounds.low / scale),
            bounds.high == Bounds().high ? whole.high : whole.hold(bounds.high / scale), zero,
            shift};
  }

  /// NaN becomes the least.
  constexpr float hold(float steps) const {
    const float not_below = steps > low ? steps : low;
    return not_below < high ? not_below : high;
  }

  constexpr uint8_t operator()(float steps) const {
    constexpr float rounder = 0x1.8p23F;  // Floats this large are 1 apart.
    return static_cast<uint8_t>(static_cast<int32_t>((hold(steps) + rounder) - rounder) + zero);
  }
};

}  // namespace tare::internal
