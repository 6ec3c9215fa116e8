// The adaptor that keeps freed memory for reuse: it splits, merges and trims.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "core/memory/adaptor.h"
#include "core/memory/free_ranges.h"

namespace tare::internal {

/// Over an allocator with `page_bytes`, the pool is one heap that grows at its end and can give
/// back any free page. Over any other it holds chunks, and gives back those that are wholly free.
class Pool final : public Adaptor {
 public:
  explicit Pool(const std::shared_ptr<Allocator>& upstream);
  ~Pool() override;

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorTraits traits() const override;
  void trim() override;

 private:
  static constexpr uint64_t quantum = 64;
  static constexpr size_t quick_sizes = 64;

  static uint64_t block_bytes(const AllocationRequest& request);
  /// Takes enough from upstream, in multiples of `step`, for a block that fits `request`.
  void grow(const AllocationRequest& request, uint64_t step);
  void drain_quick_lists();
  void release_free_memory();

  const uint64_t page_bytes_;
  std::mutex mutex_;
  FreeRanges free_;
  /// Freed small blocks, by size in quanta. Shape arithmetic makes thousands of them a run, and
  /// they are merged only when the pool would otherwise grow.
  std::array<std::vector<uintptr_t>, quick_sizes> quick_;
  std::map<uintptr_t, AllocationRequest> chunks_;
  uintptr_t heap_end_ = 0;
  Device device_;
};

}  // namespace tare::internal
