// The size of an expected output, which its default absolute tolerance follows.
#pragma once

#include <vector>

#include "tare/tensor.h"

namespace tare::internal {

/// The 99th percentile of the magnitudes that are not 0, or 0 if there are none. Where that is
/// above `ordinary`, masks and outliers are left out first, whatever their share: they say nothing
/// about the rounding in the other elements. It is one figure, or one for each place along the last
/// axis, where a column may be in units of its own.
std::vector<double> scales_of(const Tensor& tensor, double ordinary);

}  // namespace tare::internal
