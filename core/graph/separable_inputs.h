// The inputs of tare.SeparableConv, for the pass that makes it and for its kernel.
#pragma once

#include <cstdint>

namespace tare::internal::separable_input {

/// The depthwise layer's come first, as in a Conv. A bias follows its weights.
enum Position : uint8_t { x, filters, expansion = 3, projection = 5, count = 7 };

}  // namespace tare::internal::separable_input
