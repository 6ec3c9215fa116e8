// Hash tables for work on a whole graph, which are filled once and then dropped.
#pragma once

#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

namespace tare::internal {

/// Entries lie side by side, and an erased one's memory is not used again. Freed one by one, the
/// entries for a large graph would scatter all that the heap gave out afterwards.
template <typename Table>
class MonotonicTable : private std::pmr::monotonic_buffer_resource, public Table {
 public:
  explicit MonotonicTable(size_t expected_entries)
      : monotonic_buffer_resource(std::pmr::new_delete_resource()), Table(expected_entries, this) {}
};

template <typename Key, typename Value>
using MonotonicMap = MonotonicTable<std::pmr::unordered_map<Key, Value>>;
template <typename Key>
using MonotonicSet = MonotonicTable<std::pmr::unordered_set<Key>>;

}  // namespace tare::internal
