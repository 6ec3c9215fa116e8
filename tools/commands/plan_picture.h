// Draws a memory plan: time against address, with a rectangle for each tensor.
#pragma once

#include <map>
#include <string>

#include "tare/plan.h"

namespace tare::internal {

/// `held` may be empty. It has the bytes that a run held at each node, beside its weights and
/// inputs.
std::string plan_as_svg(const MemoryPlan& plan, const std::map<std::string, uint64_t>& held);

}  // namespace tare::internal
