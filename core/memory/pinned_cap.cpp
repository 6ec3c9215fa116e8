#include "core/memory/pinned_cap.h"

#include "core/base/check.h"
#include "core/base/log.h"
#include "core/memory/pool.h"

namespace tare::internal {

PinnedCap::PinnedCap(const std::shared_ptr<Allocator>& pinned, const std::shared_ptr<Account>& cap,
                     std::function<std::shared_ptr<Allocator>()> next)
    : Adaptor(pinned), make_next_(std::move(next)) {
  const auto capped = std::make_shared<Limit>(pinned, cap);
  transfers_ = pooled(capped);
  others_ = pooled(std::make_shared<Limit>(capped, *cap->limit_bytes() / 4 * 3,
                                           "the share of pinned memory for tensors"));
}

void* PinnedCap::allocate(const AllocationRequest& request) {
  const bool is_transfer = request.purpose == Purpose::transfer;
  Allocator& own = is_transfer ? *transfers_ : *others_;
  try {
    return own.allocate(request);
  } catch (const OutOfMemory& error) {
    if (!is_transfer) {
      return overflow(request, error);
    }
  }
  others_->trim();
  return own.allocate(request);
}

void* PinnedCap::overflow(const AllocationRequest& request, const OutOfMemory& cause) {
  const std::scoped_lock lock(mutex_);
  if (!next_) {
    next_ = make_next_();
  }
  void* pointer = next_->allocate(request);
  overflowed_.insert(pointer);
  if (overflow_count_++ == 0) {
    log_line(fmt::format("host tensors now overflow into pageable memory: {}", cause.what()));
  }
  return pointer;
}

void PinnedCap::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  if (overflow_count_ > 0) {
    const std::scoped_lock lock(mutex_);
    if (overflowed_.erase(pointer) > 0) {
      next_->deallocate(pointer, request);
      return;
    }
  }
  (request.purpose == Purpose::transfer ? transfers_ : others_)->deallocate(pointer, request);
}

AllocatorTraits PinnedCap::traits() const { return transfers_->traits(); }

void PinnedCap::trim() {
  transfers_->trim();
  others_->trim();
  const std::scoped_lock lock(mutex_);
  if (next_) {
    next_->trim();
  }
}

}  // namespace tare::internal
