// `tare::compare`, with the choice that the command's `diff` needs.
#pragma once

#include "tare/compare.h"

namespace tare::internal {

/// See Yardstick::ranks_by_size.
Comparison compare_outputs(const TensorMap& actual, const TensorMap& expected,
                           const CompareOptions& options, bool ranks_by_size);

}  // namespace tare::internal
