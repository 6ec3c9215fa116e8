// The adaptor that keeps freed memory for reuse: it splits, merges and trims.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "core/base/fork.h"
#include "core/memory/adaptor.h"
#include "core/memory/free_ranges.h"

namespace tare::internal {

struct PoolOptions {
  Device device;
  /// Returns once no queued work uses freed memory. Needed if requests carry streams.
  std::function<void()> wait_for_streams;
  /// The pool takes this much at once, and `trim` leaves it.
  uint64_t reserved_bytes = 0;
  /// Rather than grow past this, the pool first gives back what is free. May be empty.
  std::function<uint64_t()> ceiling;
  /// Upstream rounds a chunk of more than half this size up to a multiple of it. The pool asks for
  /// all of that, so that a limit beneath it counts what is really taken.
  uint64_t chunk_bytes = 0;
};

/// Over an allocator with `page_bytes`, the pool is one heap that grows at its end and can give
/// back any free page. Over any other it holds chunks, and gives back those that are wholly free.
class Pool final : public Adaptor {
 public:
  explicit Pool(const std::shared_ptr<Allocator>& upstream, PoolOptions options = {});
  ~Pool() override;

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorTraits traits() const override;
  void trim() override;

  /// Like `trim`, but even the reserved bytes go.
  void give_back_everything();
  /// Call when all the work queued on `stream` is done: any stream may then reuse what it freed.
  void settle(void* stream);

 private:
  static constexpr uint64_t quantum = 64;
  static constexpr size_t quick_sizes = 64;

  static uint64_t block_bytes(const AllocationRequest& request);
  /// Takes enough from upstream, in multiples of `step`, for a block that fits `request`.
  void grow(const AllocationRequest& request, uint64_t step);
  std::optional<uintptr_t> take_or_grow(const AllocationRequest& request);
  /// So that a block can always be taken back, even if the process's heap has run out by then.
  void make_room();
  void fill_reservation();
  void wait_and_settle();
  void drain_quick_lists();
  void release_free_memory();

  const PoolOptions options_;
  const uint64_t page_bytes_;
  Mutex mutex_;
  FreeRanges free_;
  /// Freed small blocks, by size in quanta. Shape arithmetic makes thousands of them a run, and
  /// they are merged only when the pool would otherwise grow.
  std::array<std::vector<uintptr_t>, quick_sizes> quick_;
  std::map<uintptr_t, AllocationRequest> chunks_;
  /// Those in use, and those in the quick lists.
  size_t blocks_out_ = 0;
  uintptr_t heap_end_ = 0;
  uint64_t held_bytes_ = 0;
};

/// A Pool over `upstream`, unless its traits ask for none.
std::shared_ptr<Allocator> pooled(std::shared_ptr<Allocator> upstream, PoolOptions options = {});

}  // namespace tare::internal
