// Adds up the memory of a model's weights and of one run.
#pragma once

#include "core/plan/dry_run.h"
#include "tare/session.h"

namespace tare::internal {

/// What follows from an input that has neither a shape nor a default is left out.
MemoryPlan plan_run(const Executable& executable, const ShapeMap& shapes,
                    const DryRunOptions& options);

/// For shapes at which a run would fail.
MemoryPlan plan_of_weights(const WeightTally& weights);

/// No run fits in less. Where data decides some sizes, one may need more.
inline uint64_t surely_needed_bytes(const MemoryPlan& plan) {
  return plan.exact ? plan.total_bytes : plan.least_bytes;
}

/// The limit under which `bytes` fit: a GPU maps whole pages.
uint64_t in_whole_pages(uint64_t bytes, Device device);

/// The error that says what a plan needs, and what to do.
OutOfMemory does_not_fit(const MemoryPlan& plan, Device device, uint64_t limit);

}  // namespace tare::internal
