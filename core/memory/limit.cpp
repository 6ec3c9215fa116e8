#include "core/memory/limit.h"

#include <algorithm>
#include <limits>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal {

void Account::check_room(uint64_t bytes, uint64_t used) const {
  const uint64_t allowed = limit_bytes_.value_or(std::numeric_limits<uint64_t>::max());
  if (bytes > allowed - used) {
    throw OutOfMemory(
        fmt::format("{} more do not fit in {} of {}, of which {} are in use", format_bytes(bytes),
                    name_, format_bytes(allowed), format_bytes(used)),
        bytes, used, allowed);
  }
}

void Account::expect_room(uint64_t bytes) const { check_room(bytes, statistics().used_bytes); }

template <typename Attempt>
auto Account::within_limit(uint64_t bytes, const Attempt& attempt) {
  std::unique_lock lock(mutex_);
  const uint64_t used = statistics_.used_bytes;
  check_room(bytes, used);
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

void Account::release(uint64_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  statistics_.used_bytes -= bytes;
}

void* Limit::allocate(const AllocationRequest& request) {
  return account_->within_limit(request.bytes, [&] { return Adaptor::allocate(request); });
}

bool Limit::extend(void* end, const AllocationRequest& request) {
  return account_->within_limit(request.bytes, [&] { return Adaptor::extend(end, request); });
}

void Limit::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  Adaptor::deallocate(pointer, request);
  account_->release(request.bytes);
}

AllocatorStatistics Account::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

Account::Charge::Charge(Account& account, uint64_t bytes) : account_(account), bytes_(bytes) {
  account_.within_limit(bytes_, [] { return true; });
}

Account::Charge::~Charge() { account_.release(bytes_); }

}  // namespace tare::internal
