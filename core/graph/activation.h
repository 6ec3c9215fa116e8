// The activations that can be fused into the node before them.
#pragma once

#include <cstdint>

namespace tare::internal {

struct Activation {
  enum class Kind : uint8_t { none, clamp, gelu };

  Kind kind = Kind::none;
  /// The bounds of a clamp, which stands for Relu and Clip. NaN passes through it.
  float low = 0;
  float high = 0;
};

}  // namespace tare::internal
