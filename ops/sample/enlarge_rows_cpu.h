// Resize along rows that lie together, with SIMD.
#pragma once

#include "ops/sample/resize_kernels.h"

namespace tare::internal {

/// For a pass of floats whose `inner` is 1, on the lines [begin, end). It does nothing, and returns
/// false, unless the taps of each vector of positions lie within one vector of the input.
bool try_to_enlarge_rows(const ResizePassJob& job, int64_t begin, int64_t end);

}  // namespace tare::internal
