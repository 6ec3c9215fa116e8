// Copies a tensor through a map of positions for each axis: Pad, Tile and nearest Resize.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

uint64_t remap_scratch_bytes(const KernelShapes& shapes);

/// Fills the first output from the first input, which has the same rank and layout.
/// `source_of(axis, position)` gives a position in the input, or -1 for `filler`.
void remap(KernelContext& context, FunctionRef<int64_t(int, int64_t)> source_of,
           const void* filler = nullptr);

}  // namespace tare::internal
