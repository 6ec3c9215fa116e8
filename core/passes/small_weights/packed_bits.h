// Takes a constant of small integers, which have a byte each, back to the size that its file has.
#pragma once

#include "core/graph/constant.h"

namespace tare::internal {

/// The integers share bytes along the last axis, from the low end, and each row begins a new one.
/// The bytes are int8 if the integers are signed. `source` is not empty, and a scalar gains an
/// axis.
ConstantPointer with_packed_bits(const ConstantPointer& source);

}  // namespace tare::internal
