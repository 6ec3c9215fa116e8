// Copies a tensor through the tables of a Remapping.
#pragma once

#include "core/op/kernel.h"
#include "ops/shape/remapping.h"

namespace tare::internal {

/// Fills the first output from the first input. At least one axis has a table.
void remap(KernelContext& context, const Remapping& remapping, const int64_t* tables,
           const Filler& filler);

}  // namespace tare::internal
