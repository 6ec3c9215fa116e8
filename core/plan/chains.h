// Finds the elementwise steps that can share one launch, given their shapes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/plan/abstract_values.h"
#include "core/plan/fit.h"

namespace tare::internal {

struct ChainLaunch {
  /// The last one's result is an output.
  std::span<const Step> steps;
  /// For two steps or more, unless they join a launch.
  BoundKernel kernel;
  /// If not null, the launch that has just made an input, and that is to run `loop` on it in place.
  Instruction::Launch* host = nullptr;
  ChainLoop loop;
  std::vector<AbstractTensor> inputs;
  /// Each has the buffer of an input that dies in the chain, or none yet.
  std::vector<AbstractTensor> outputs;
  /// The values that die in the chain, but for those that it never stores.
  std::vector<ValueId> released;
};

/// The longest chain that begins with the first of `steps`. It ends before a step whose result has
/// another shape or layout, that runs on the host, needs an upload or would fail, or with which it
/// would hold more memory than the steps do one by one. One that would join the launch before, but
/// reads a weight that `fit` streams, is launched by itself. Nothing is emitted.
std::optional<ChainLaunch> find_chain(std::span<const Step> steps, Device device,
                                      AbstractValues& values, StageBuilder& builder,
                                      ThreadPool& threads, const Fit* fit);

}  // namespace tare::internal
