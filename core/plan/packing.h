// Gives buffers offsets in one arena, so that those alive at the same time do not overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tare::internal {

/// A buffer that is alive from the step `first` up to, but not in, the step `end`.
struct Lifetime {
  int64_t first = 0;
  int64_t end = 0;
  uint64_t bytes = 0;
};

struct Peak {
  uint64_t bytes = 0;
  /// The first step that reaches it.
  int64_t step = 0;
};

/// The most bytes alive at once, which no arena can be smaller than.
Peak peak_of(std::span<const Lifetime> buffers);

struct Packing {
  /// Each is a sum of sizes, so it keeps any alignment that they share.
  std::vector<uint64_t> offsets;
  uint64_t bytes = 0;
};

/// Tries a few orders and, until it is within 1% of the peak, variations on the best that take up
/// to that many more placements of a buffer. The same buffers always give the same result.
Packing pack(std::span<const Lifetime> buffers, int64_t placements = 0);

}  // namespace tare::internal
