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
  /// The most that it takes of the host on its way into a file.
  uint64_t filing_bytes = 0;
  /// A weight file has room for it. The others are small, or in memory already.
  bool may_be_filed = false;
  /// It stays in a file, and its kernel reads the rows that it needs.
  bool is_table = false;
  /// Only launches on the session's device read it, so it can be brought in for each of them.
  bool may_be_streamed = false;
  /// How it is packed; empty if it is not.
  std::string format;
};

using ValueSet = std::set<ValueId>;

/// A weight that can be read in parts goes into a file by pieces of this size.
inline constexpr uint64_t filing_piece_bytes = uint64_t{1} << 18U;

struct WeightTally {
  /// Of those that stay there.
  uint64_t bytes = 0;
  /// What aligning each of them adds.
  uint64_t padding_bytes = 0;
  /// The most that is held at once while they load.
  uint64_t loading_bytes = 0;
  /// Of the others, tables included.
  uint64_t streamed_bytes = 0;
};

struct WeightList {
  std::vector<ListedWeight> weights;
  /// Of the constants that the passes made within the session's budget.
  AllocatorStatistics made;

  WeightTally tally(Device device, const ValueSet& streamed) const;
};

}  // namespace tare::internal
