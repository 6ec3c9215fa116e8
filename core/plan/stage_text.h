// A stage as text, for `tare plan --steps`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/stage.h"

namespace tare::internal {

/// A line for the stage, and one for each guard. `values` are those that it was lowered for.
std::vector<std::string> stage_heading(const Stage& stage, const Model& model,
                                       const RunValues& values);

/// Empty unless a segment begins with that instruction of the stage.
std::optional<std::string> segment_heading(const Stage& stage, const Instruction& first);
std::string instruction_text(const Stage& stage, const Instruction& instruction,
                             const Model& model);

}  // namespace tare::internal
