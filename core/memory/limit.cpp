#include "core/memory/limit.h"

#include <algorithm>
#include <limits>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal {

Limit::Limit(std::shared_ptr<Allocator> upstream, std::optional<uint64_t> limit_bytes,
             std::string name)
    : Adaptor(std::move(upstream)), limit_bytes_(limit_bytes), name_(std::move(name)) {}

template <typename Attempt>
auto Limit::within_limit(uint64_t bytes, const Attempt& attempt) {
  const uint64_t allowed = limit_bytes_.value_or(std::numeric_limits<uint64_t>::max());
  std::unique_lock lock(mutex_);
  const uint64_t used = statistics_.used_bytes;
  if (bytes > allowed - used) {
    throw OutOfMemory(
        fmt::format("{} more do not fit in {} of {}, of which {} are in use", format_bytes(bytes),
                    name_, format_bytes(allowed), format_bytes(used)),
        bytes, used, allowed);
  }
  statistics_.used_bytes += bytes;
  lock.unlock();

  decltype(attempt()) result{};
  try {
    result = attempt();
  } catch (...) {
    release(bytes);
    throw;
  }
  if (!result) {
    release(bytes);
    return result;
  }
  lock.lock();
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, used + bytes);
  ++statistics_.allocations;
  return result;
}

void Limit::release(uint64_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  statistics_.used_bytes -= bytes;
}

void* Limit::allocate(const AllocationRequest& request) {
  return within_limit(request.bytes, [&] { return Adaptor::allocate(request); });
}

bool Limit::extend(void* end, const AllocationRequest& request) {
  return within_limit(request.bytes, [&] { return Adaptor::extend(end, request); });
}

void Limit::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  Adaptor::deallocate(pointer, request);
  release(request.bytes);
}

AllocatorStatistics Limit::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

Limit::Charge::Charge(Limit& limit, uint64_t bytes) : limit_(limit), bytes_(bytes) {
  limit_.within_limit(bytes_, [] { return true; });
}

Limit::Charge::~Charge() { limit_.release(bytes_); }

}  // namespace tare::internal
