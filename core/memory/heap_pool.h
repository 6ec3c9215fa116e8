// The pool that splits and merges: over pages, or within one reserved block.
#pragma once

#include <array>
#include <vector>

#include "core/memory/free_ranges.h"
#include "core/memory/pool.h"

namespace tare::internal {

/// Over an allocator with `page_bytes`, it grows at its end and can give back any free page. Over
/// any other it has only its reserved bytes.
class HeapPool final : public Pool {
 public:
  explicit HeapPool(std::shared_ptr<Allocator> upstream, PoolOptions options = {});
  ~HeapPool() override;

 private:
  static constexpr uint64_t quantum = 64;
  static constexpr size_t quick_sizes = 64;

  void* reuse(const AllocationRequest& request) override;
  void* grow(const AllocationRequest& request, uint64_t room, Growth growth) override;
  void take_back(void* pointer, const AllocationRequest& request) noexcept override;
  void open_to_all(const void* stream) override { free_.settle(stream); }
  void release_settled() override;
  uint64_t slack_bytes() const override;

  static uint64_t block_bytes(const AllocationRequest& request);
  void* take_free(const AllocationRequest& request);
  /// Takes enough for a block that fits `request`, unless that is more than `room`.
  void add_pages(const AllocationRequest& request, uint64_t room, Growth growth);
  void add_apart(const AllocationRequest& pages);
  AllocationRequest reservation(uint64_t bytes) const;
  void fill_reservation();
  /// So that a block can always be taken back, even if the process's heap has run out by then.
  void make_room();
  void drain_quick_lists();

  const uint64_t page_bytes_;
  FreeRanges free_;
  /// Freed small blocks, by size in quanta. Shape arithmetic makes thousands of them a run, and
  /// they are merged only when the pool would otherwise grow.
  std::array<std::vector<uintptr_t>, quick_sizes> quick_;
  /// Those in use, and those in the quick lists.
  size_t blocks_out_ = 0;
  uintptr_t heap_end_ = 0;
};

}  // namespace tare::internal
