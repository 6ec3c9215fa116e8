// The constants that a model loads, in order, and what they take of the session's device.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/weights/weight_store.h"

namespace tare::internal {

struct ListedWeight {
  /// None for a tensor attribute and for an input's default.
  ValueId id = no_value;
  Side side = Side::host;
  uint64_t bytes = 0;
  /// The most that it takes of the host while it loads.
  uint64_t loading_bytes = 0;
  /// Its bytes are those that the passes have left in memory.
  bool is_resident = false;
};

struct WeightTally {
  uint64_t bytes = 0;
  /// What aligning each of them adds.
  uint64_t padding_bytes = 0;
  /// The most that is held at once while they load.
  uint64_t loading_bytes = 0;
};

struct WeightList {
  std::vector<ListedWeight> weights;
  /// Of the constants that the passes made within the session's budget.
  AllocatorStatistics made;

  WeightTally tally(Device device) const;
};

}  // namespace tare::internal
