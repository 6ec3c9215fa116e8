// Draws a memory plan: time against address, with a rectangle for each tensor.
#pragma once

#include <string>

#include "tare/plan.h"

namespace tare::internal {

std::string plan_as_svg(const MemoryPlan& plan);

}  // namespace tare::internal
