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

  /// Its constants have gone to the store, and are no longer in it.
  Model model;
  Device device;
  std::unique_ptr<Schedule> schedule;
  ValueTable constants;
  WeightList weights;
  /// For each input; absent unless it may be left out.
  std::vector<Tensor> defaults;
};

}  // namespace tare::internal
