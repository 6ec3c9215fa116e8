#include "core/memory/pinned_cap.h"

#include "core/base/check.h"
#include "core/base/log.h"

namespace tare::internal {

PinnedCap::PinnedCap(const std::shared_ptr<Allocator>& pinned, const std::shared_ptr<Account>& cap,
                     std::function<std::shared_ptr<Allocator>()> next)
    : Adaptor(pinned),
      transfers_(std::make_shared<Limit>(pinned, cap)),
      others_(std::make_shared<Limit>(transfers_, share_for_tensors(*cap),
                                      "the share of pinned memory for tensors")),
      make_next_(std::move(next)) {}

void* PinnedCap::allocate(const AllocationRequest& request) {
  if (request.purpose == Purpose::transfer) {
    return transfers_->allocate(request);
  }
  try {
    return others_->allocate(request);
  } catch (const OutOfMemory& error) {
    return overflow(request, error);
  }
}

void* PinnedCap::overflow(const AllocationRequest& request, const OutOfMemory& cause) {
  const std::scoped_lock lock(mutex_);
  if (!next_) {
    next_ = make_next_();
  }
  void* pointer = next_->allocate(request);
  overflowed_.insert(pointer);
  if (!has_overflowed_.exchange(true)) {
    log_line(fmt::format("host tensors now overflow into pageable memory: {}", cause.what()));
  }
  return pointer;
}

void PinnedCap::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  if (has_overflowed_) {
    const std::scoped_lock lock(mutex_);
    if (overflowed_.erase(pointer) > 0) {
      next_->deallocate(pointer, request);
      return;
    }
  }
  (request.purpose == Purpose::transfer ? transfers_ : others_)->deallocate(pointer, request);
}

AllocatorTraits PinnedCap::traits() const {
  AllocatorTraits traits = Adaptor::traits();
  traits.page_bytes = 0;  // A block must come back whole, to be told from one that overflowed.
  return traits;
}

void PinnedCap::trim() {
  Adaptor::trim();
  const std::scoped_lock lock(mutex_);
  if (next_) {
    next_->trim();
  }
}

}  // namespace tare::internal
