// Turns steps into a stage. This is the one place that decides where a step runs, what is a view,
// what is overwritten, what is copied, and what is worked out beforehand.
#pragma once

#include "core/passes/passes.h"
#include "core/plan/bands/choose_bands.h"
#include "core/plan/fit.h"
#include "core/plan/stage.h"

namespace tare::internal {

/// What an observer is shown.
enum class Watch : uint8_t {
  nothing,
  /// The kernels of a run like any other.
  launches,
  /// Views, shape arithmetic and each node of a chain too. The stage assumes no computed element,
  /// so the observer may change any.
  every_node,
};

struct LoweringOptions {
  /// False takes every tensor from the pool.
  bool uses_arenas = true;
  /// For a device that takes graphs.
  bool finds_segments = false;
  Watch watch = Watch::nothing;
  /// For plans: a size stands for any up to it, so no step is a no-op or joins a chain.
  bool sizes_are_bounds = false;
  /// If not null, it is told the shape of each value that a step reads or makes.
  ExpectedShapes* shapes = nullptr;
  /// May be null.
  const Fit* fit = nullptr;
};

/// The stage that begins at step `first` of the schedule. It goes on until a step needs elements
/// that only running can give, or fails; the first step's failure is thrown. A step whose shapes
/// data decides is a stage by itself.
///
/// In a plan the first step may lack a shape or elements, and the stage is then empty.
Stage lower(const Executable& executable, const Schedule& schedule, size_t first,
            const RunValues& values, ThreadPool& threads, const LoweringOptions& options);

/// The choices for one stage that `lower` tries out when it has a Fit.
struct Tactics {
  /// On a device, a streamed weight crosses during the launch before its own.
  bool loads_ahead = false;
  /// In order.
  std::span<const Bands> bands;
  /// If not null, it is told of each step.
  StepLog* log = nullptr;
};

/// One such try. The stage has no guards yet.
Stage lower_by(const Tactics& tactics, const Executable& executable, const Schedule& schedule,
               size_t first, GuardedValues& before, ThreadPool& threads,
               const LoweringOptions& options);

}  // namespace tare::internal
