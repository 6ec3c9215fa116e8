// Finds the elementwise steps that can share one launch, given their shapes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/plan/abstract_values.h"

namespace tare::internal {

struct ChainLaunch {
  /// At least two. The last one's result is an output.
  std::span<const Step> steps;
  BoundKernel kernel;
  std::vector<AbstractTensor> inputs;
  /// Each has the buffer of an input that dies in the chain, or none yet.
  std::vector<AbstractTensor> outputs;
  /// The values that die in the chain, but for those that it never stores.
  std::vector<ValueId> released;
};

/// The longest chain that begins with the first of `steps`. It ends before a step whose result has
/// another shape or layout, that runs on the host, needs an upload or would fail, or with which it
/// would hold more memory than the steps do one by one. Nothing is emitted.
std::optional<ChainLaunch> find_chain(std::span<const Step> steps, Device device,
                                      AbstractValues& values, const StageBuilder& builder,
                                      ThreadPool& threads);

}  // namespace tare::internal
