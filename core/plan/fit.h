// How a session trades time for memory. Lowering follows it.
#pragma once

#include <optional>

#include "core/weights/weight_list.h"

namespace tare::internal {

struct Fit {
  /// These are brought in for each launch that reads them.
  ValueSet streamed;
  /// What a run may hold beside the weights and the inputs. A stage that would pass it gets bands.
  std::optional<uint64_t> room;

  bool operator==(const Fit&) const = default;
};

}  // namespace tare::internal
