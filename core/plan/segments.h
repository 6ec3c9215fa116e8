// Finds the parts of a stage that a device can take as graphs.
#pragma once

#include "core/plan/stage.h"

namespace tare::internal {

/// `is_first` is for a run's first stage, which has only the run's inputs to release. Those last
/// until the run ends, so releasing one frees nothing.
std::vector<Segment> find_segments(const Stage& stage, bool is_first);

}  // namespace tare::internal
