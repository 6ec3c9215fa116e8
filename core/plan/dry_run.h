// Reads the stages of a whole run, with placeholders for tensors, and launches nothing. Where data
// would decide a size, a branch or a trip count, it goes on with a bound.
#pragma once

#include <string>
#include <vector>

#include "core/plan/ledger.h"
#include "core/plan/lower.h"

namespace tare::internal {

struct DryRunOptions {
  ThreadPool& threads;
  /// For the results of shape arithmetic.
  TensorFactory host_memory;
  bool uses_arenas = true;
  /// If not null, it is given the stages as lines of text.
  std::vector<std::string>* listing = nullptr;
  bool lists_graphs = false;
  Fit fit;
  /// False leaves the peak while the weights load out of the plan.
  bool counts_loading = true;
  /// False leaves out a delegate's programs for sizes that are only bounds, to save compiling them.
  bool compiles_bounds = true;
};

/// Books what a run takes in `ledger`, and tells `plan` of the inputs and of what is not exact.
/// Returns the first step that data has a say in. A run that is sure to fail is an error.
int64_t dry_run(const Executable& executable, const ShapeMap& shapes, const DryRunOptions& options,
                Ledger& ledger, MemoryPlan& plan);

/// It takes no bounds, and leaves out what would fail.
ExpectedShapes expected_shapes(const Executable& executable, const ShapeMap& shapes,
                               const DryRunOptions& options);

}  // namespace tare::internal
