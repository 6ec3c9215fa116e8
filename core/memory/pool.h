// The adaptor that keeps freed memory for reuse, and decides when to give it back instead.
#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <vector>

#include "core/base/fork.h"
#include "core/memory/adaptor.h"

namespace tare::internal {

struct PoolOptions {
  Device device;
  /// True once no queued work uses freed memory, and false if it cannot wait now. Needed if
  /// requests carry streams.
  std::function<bool()> wait_for_streams;
  /// The pool takes this much at once, and `trim` leaves it.
  uint64_t reserved_bytes = 0;
  /// For the pool and its branches together. May be empty.
  std::function<uint64_t()> ceiling;
  /// Like the ceiling, but only free memory makes way for it: nothing is refused.
  uint64_t soft_ceiling = std::numeric_limits<uint64_t>::max();
};

/// A pool never passes a ceiling for the sake of memory that it could do without. It first gives
/// back all that is free, and if its blocks in use are larger than was asked for, it refuses. So
/// with a Limit above it, the limit also bounds what the pool holds.
class Pool : public Adaptor {
 public:
  void* allocate(const AllocationRequest& request) final;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept final;
  bool extend(void* end, const AllocationRequest& request) final;
  AllocatorTraits traits() const final;
  /// Like the next two, it covers the trunk and all its branches.
  void trim() final;
  /// Like `trim`, but even the reserved pages go.
  void give_back_everything();
  /// Call when all the work queued on `stream` is done: any stream may then reuse what it freed.
  void settle(void* stream);

  /// A pool over the same allocator as `trunk`, with memory and a ceiling of its own. It is null if
  /// the trunk has reserved all that there is.
  static std::shared_ptr<Pool> branch(std::shared_ptr<Pool> trunk,
                                      std::function<uint64_t()> ceiling);
  /// From now on, what is freed soon goes back.
  void stop_caching();

  /// How often it has refused while it had slack. From the first time until `trim`, it hands out
  /// only exact sizes, so the same requests may succeed once the blocks in use have been freed.
  uint64_t refusals_with_slack() const { return refusals_with_slack_; }

 protected:
  enum class Growth : uint8_t { ahead, least };

  Pool(std::shared_ptr<Allocator> upstream, PoolOptions options);

  const PoolOptions& options() const { return options_; }
  uint64_t held_bytes() const { return held_bytes_; }
  uint64_t used_bytes() const { return used_bytes_; }
  bool is_exact() const { return is_exact_; }
  /// Upstream hands out blocks of a fixed capacity, and may be unable to reuse what comes back.
  bool keeps_until_full() const { return keeps_until_full_; }

  /// These three keep count of what is held. The first throws if upstream has no room.
  void* take_from_upstream(const AllocationRequest& request);
  bool extend_upstream(void* end, const AllocationRequest& request);
  void give_to_upstream(void* pointer, const AllocationRequest& request) noexcept;
  /// A derived class calls it last of all.
  void release_free_memory();

 private:
  /// A block from the memory that is held, or null.
  virtual void* reuse(const AllocationRequest& request) = 0;
  /// A block for which upstream is asked, or null if that would take more than `room` bytes.
  virtual void* grow(const AllocationRequest& request, uint64_t room, Growth growth) = 0;
  virtual void take_back(void* pointer, const AllocationRequest& request) noexcept = 0;
  /// Opens what `stream` has freed, or every stream if that is null, to all.
  virtual void open_to_all(const void* stream) = 0;
  /// No stream uses the free memory any more.
  virtual void release_settled() = 0;
  /// What the blocks in use keep beyond their own sizes.
  virtual uint64_t slack_bytes() const = 0;

  void* find_room(const AllocationRequest& request);
  void* grow_or_refuse(const AllocationRequest& request);
  void* try_to_grow(const AllocationRequest& request, uint64_t room, Growth growth);
  bool try_wait_and_settle();
  uint64_t room_under_own_ceiling() const;
  uint64_t room_under_shared_ceiling() const;
  uint64_t room_under_soft_ceiling() const;
  uint64_t held_by_family() const;
  uint64_t room_for_cache(uint64_t more_used_bytes) const;

  const PoolOptions options_;
  const bool keeps_until_full_;
  std::function<uint64_t()> own_ceiling_;
  /// The trunk's mutex guards its branches too, and its list holds them and itself.
  Pool* trunk_ = this;
  Mutex mutex_;
  std::vector<Pool*> family_{this};

  uint64_t held_bytes_ = 0;
  uint64_t used_bytes_ = 0;
  /// Since the last `trim`.
  uint64_t peak_used_bytes_ = 0;
  /// Since free memory last went back.
  uint64_t freed_bytes_ = 0;
  bool is_exact_ = false;
  bool caches_ = true;
  std::atomic<uint64_t> refusals_with_slack_ = 0;
};

/// The kind of Pool that suits `upstream`, unless its traits ask for none.
std::shared_ptr<Allocator> pooled(std::shared_ptr<Allocator> upstream, PoolOptions options = {});

}  // namespace tare::internal
