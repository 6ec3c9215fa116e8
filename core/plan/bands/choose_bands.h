// Finds the stretches of a stage to run in bands, with the least extra work for a given arena.
#pragma once

#include "core/plan/bands/step_log.h"

namespace tare::internal {

/// Consecutive steps that run on one band after another. It points into its log.
struct Bands {
  struct Member {
    const StepLog::Entry* entry;
    /// Null for a step that runs once, before the first band.
    const Cut* cut;
    /// Later steps read its output, so the bands are put together.
    bool is_kept = false;
  };

  const StepLog* log = nullptr;
  /// Among the log's steps.
  size_t first = 0;
  std::vector<Member> steps;
  int64_t count = 0;
};

/// In order. If nothing brings the arena down to `aim` bytes, they bring it as low as it goes.
std::vector<Bands> choose_bands(const StepLog& log, uint64_t aim);

}  // namespace tare::internal
