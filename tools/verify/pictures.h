// Draws the expected and the actual detections over the input, side by side, for the HTML report.
#pragma once

#include <string>

#include "tare/compare.h"

namespace tare::internal {

/// Empty unless detections were matched.
std::string detections_as_html(const TensorMap& inputs, const TensorMap& actual,
                               const TensorMap& expected, const Comparison& comparison);

}  // namespace tare::internal
