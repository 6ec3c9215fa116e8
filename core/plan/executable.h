// A model that has been through the passes, with its schedule and its constants.
#pragma once

#include <memory>
#include <vector>

#include "core/plan/schedule.h"

namespace tare::internal {

/// It cannot move, because its steps point into its model.
struct Executable {
  /// For `made`, see WeightList.
  Executable(Model specialised, Device target, WeightStore& store, ThreadPool& threads,
             const AllocatorStatistics& made = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// The device whose memory plans and budgets count.
  Device target() const { return delegate ? delegate->device() : device; }

  /// Its constants have gone to the store, and are no longer in it.
  Model model;
  /// Where its tensors lie, which for a delegate is the CPU.
  Device device;
  /// May be null.
  std::shared_ptr<const Delegate> delegate;
  /// The nodes that run on the CPU because the target has no engine for them.
  std::vector<std::string> cpu_fallbacks;
  std::unique_ptr<Schedule> schedule;
  ValueTable constants;
  WeightList weights;
  /// For each input; absent unless it may be left out.
  std::vector<Tensor> defaults;
};

}  // namespace tare::internal
