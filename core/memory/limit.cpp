#include "core/memory/limit.h"

#include <algorithm>
#include <limits>

#include "core/base/arithmetic.h"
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
auto Account::within_limit(uint64_t bytes, std::optional<Purpose> purpose, const Attempt& attempt) {
  uint64_t used = used_bytes_;
  check_room(bytes, used);
  while (!used_bytes_.compare_exchange_weak(used, used + bytes)) {
    check_room(bytes, used);
  }
  if (purpose) {
    by_purpose_[static_cast<size_t>(*purpose)] += bytes;
  }

  decltype(attempt()) result{};
  try {
    result = attempt();
  } catch (...) {
    release(bytes, purpose);
    throw;
  }
  if (!result) {
    release(bytes, purpose);
    return result;
  }
  uint64_t peak = peak_bytes_;
  while (peak < used + bytes && !peak_bytes_.compare_exchange_weak(peak, used + bytes)) {
  }
  ++allocations_;
  return result;
}

void Account::release(uint64_t bytes, std::optional<Purpose> purpose) noexcept {
  if (purpose) {
    by_purpose_[static_cast<size_t>(*purpose)] -= bytes;
  }
  used_bytes_ -= bytes;
}

uint64_t Limit::counted_bytes(const AllocationRequest& request) const {
  return unit_bytes_ != 0 && request.bytes > unit_bytes_ / 2 ? round_up(request.bytes, unit_bytes_)
                                                             : request.bytes;
}

void* Limit::allocate(const AllocationRequest& request) {
  return account_->within_limit(counted_bytes(request), request.purpose,
                                [&] { return Adaptor::allocate(request); });
}

bool Limit::extend(void* end, const AllocationRequest& request) {
  return account_->within_limit(counted_bytes(request), request.purpose,
                                [&] { return Adaptor::extend(end, request); });
}

void Limit::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  Adaptor::deallocate(pointer, request);
  account_->release(counted_bytes(request), request.purpose);
}

AllocatorStatistics Account::statistics() const { return {used_bytes_, peak_bytes_, allocations_}; }

Account::Charge::Charge(Account& account, uint64_t bytes, std::optional<Purpose> purpose)
    : account_(account), bytes_(bytes), purpose_(purpose) {
  account_.within_limit(bytes_, purpose_, [] { return true; });
}

Account::Charge::~Charge() { account_.release(bytes_, purpose_); }

}  // namespace tare::internal
