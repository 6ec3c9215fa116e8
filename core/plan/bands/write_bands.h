// Lowers a stretch of steps once for each band. A step runs on its band as if that were the whole
// tensor, padding and all, and the rows that this makes wrong are never used.
#pragma once

#include "core/plan/abstract_values.h"
#include "core/plan/bands/choose_bands.h"

namespace tare::internal {

/// `lower_step` lowers one step on the values as they then are, and releases none of them.
void write_bands(const Bands& bands, AbstractValues& values, StageBuilder& builder,
                 FunctionRef<void(const Step&)> lower_step);

}  // namespace tare::internal
