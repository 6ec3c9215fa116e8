// Concat's rule, which a Loop that appends in place follows too.
#pragma once

#include "core/tensor/axes.h"

namespace tare::internal {

/// It is an error if the shapes differ on any other axis.
Shape joined_shape(const Shape& first, const Shape& second, int axis);

}  // namespace tare::internal
