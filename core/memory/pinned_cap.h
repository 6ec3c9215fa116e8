// The adaptor that keeps page-locked memory within a cap, since the system cannot page it out.
#pragma once

#include <atomic>
#include <functional>
#include <unordered_set>

#include "core/base/fork.h"
#include "core/memory/adaptor.h"
#include "core/memory/limit.h"

namespace tare::internal {

/// Transfers may use all of the cap. Other requests may use three quarters of it, and past that go
/// to another allocator, which is logged the first time.
class PinnedCap final : public Adaptor {
 public:
  /// `next` makes that other allocator when it is first needed. `cap` has a limit.
  PinnedCap(const std::shared_ptr<Allocator>& pinned, const std::shared_ptr<Account>& cap,
            std::function<std::shared_ptr<Allocator>()> next);

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  AllocatorTraits traits() const override;
  void trim() override;

  static uint64_t share_for_tensors(const Account& cap) { return *cap.limit_bytes() / 4 * 3; }

 private:
  void* overflow(const AllocationRequest& request, const OutOfMemory& cause);

  std::shared_ptr<Allocator> transfers_;
  std::shared_ptr<Allocator> others_;
  std::function<std::shared_ptr<Allocator>()> make_next_;

  Mutex mutex_;
  std::shared_ptr<Allocator> next_;
  std::unordered_set<void*> overflowed_;
  std::atomic<bool> has_overflowed_ = false;
};

}  // namespace tare::internal
