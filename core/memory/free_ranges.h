// The free parts of an address space: best fit, with neighbours merged.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/base/function_ref.h"
#include "core/memory/node_pool.h"

namespace tare::internal {

/// Not thread-safe. It never touches the memory, which may be a device's.
class FreeRanges {
 public:
  struct Range {
    uintptr_t start = 0;
    uint64_t bytes = 0;
    /// If not null, work queued on this stream may still use the range, so only it may reuse it.
    void* stream = nullptr;

    uintptr_t end() const { return start + bytes; }
  };

  /// Until this many more ranges have been made, no call needs the heap, so none can fail.
  void make_room(size_t ranges) { nodes_.reserve(2 * ranges); }
  void give_up_room_past(size_t ranges) { nodes_.shrink_to(2 * ranges); }

  void add(Range range);
  /// Takes bytes from the smallest range that can serve, the lowest among equals.
  std::optional<uintptr_t> take(uint64_t bytes, uint64_t alignment, void* stream);
  /// Removes a part of one range.
  void remove(uintptr_t start, uint64_t bytes);

  /// Opens the ranges of `stream`, or of every stream if that is null, to all.
  void settle(const void* stream);

  /// The size of the range that ends at `end`, if `stream` may use it; else 0.
  uint64_t bytes_before(uintptr_t end, void* stream) const;
  bool contains(uintptr_t start, uint64_t bytes) const;
  /// In order of address. `visit` may change the range that it is given.
  void for_each(FunctionRef<void(const Range&)> visit) const;

 private:
  using Position = std::pmr::map<uintptr_t, Range>::iterator;

  void insert(const Range& range);
  void erase(Position position);

  NodePool nodes_;
  std::pmr::map<uintptr_t, Range> by_address_{&nodes_};
  std::pmr::set<std::pair<uint64_t, uintptr_t>> by_size_{&nodes_};
};

}  // namespace tare::internal
