#include "core/memory/tracking.h"

#include <algorithm>
#include <new>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal {

Tracking::Tracking(std::shared_ptr<Allocator> upstream, std::string name)
    : Adaptor(std::move(upstream)), name_(std::move(name)) {}

void* Tracking::allocate(const AllocationRequest& request) {
  const ForkHeldOff held_off;
  void* pointer = nullptr;
  try {
    pointer = Adaptor::allocate(request);
  } catch (const std::bad_alloc&) {
    pointer = nullptr;
  } catch (...) {
    rethrow_within(fmt::format("allocator '{}'", name_));
  }
  if (pointer == nullptr) {
    const uint64_t used = statistics().used_bytes;
    throw OutOfMemory(fmt::format("allocator '{}' has no room for {} more, with {} in use", name_,
                                  format_bytes(request.bytes), format_bytes(used)),
                      request.bytes, used, 0);
  }
  if (reinterpret_cast<uintptr_t>(pointer) % request.alignment != 0) {
    Adaptor::deallocate(pointer, request);
    fail(ErrorCode::invalid_argument, "allocator '{}' gave {}, which is not aligned to {} bytes",
         name_, pointer, request.alignment);
  }
  count(request.bytes);
  return pointer;
}

bool Tracking::extend(void* end, const AllocationRequest& request) {
  const ForkHeldOff held_off;
  const bool extended = Adaptor::extend(end, request);
  if (extended) {
    count(request.bytes);
  }
  return extended;
}

void Tracking::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  const ForkHeldOff held_off;
  Adaptor::deallocate(pointer, request);
  const std::scoped_lock lock(mutex_);
  statistics_.used_bytes -= request.bytes;
}

AllocatorStatistics Tracking::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

void Tracking::trim() {
  const ForkHeldOff held_off;
  Adaptor::trim();
}

void Tracking::count(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  statistics_.used_bytes += bytes;
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, statistics_.used_bytes);
  ++statistics_.allocations;
}

}  // namespace tare::internal
