// Checks a packing pair by pair.
#pragma once

#include "core/plan/packing.h"

namespace tare::internal {

/// Every buffer lies within the arena, and apart from all that are alive with it.
inline bool is_sound(std::span<const Lifetime> buffers, const Packing& packing) {
  const auto end_of = [&](size_t index) { return packing.offsets[index] + buffers[index].bytes; };
  for (size_t one = 0; one < buffers.size(); ++one) {
    if (end_of(one) > packing.bytes) {
      return false;
    }
    for (size_t other = 0; other < one; ++other) {
      if (buffers[one].first < buffers[other].end && buffers[other].first < buffers[one].end &&
          packing.offsets[one] < end_of(other) && packing.offsets[other] < end_of(one)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace tare::internal
