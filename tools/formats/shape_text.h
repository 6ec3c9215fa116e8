// Reads shapes as people type them, and as Python prints them.
#pragma once

#include <string_view>

#include "tare/tensor.h"

namespace tare::internal {

/// Reads "1x3x224x224", "1,3,224,224", "[1, 3]" or "(3,)". No sizes at all are a scalar's shape.
Shape parse_shape(std::string_view text);

}  // namespace tare::internal
