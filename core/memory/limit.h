// The adaptor that enforces a limit: a device's, or a session's budget.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "core/memory/adaptor.h"

namespace tare::internal {

/// A count of bytes that may not pass a limit. Several allocators may draw on one.
class Account {
 public:
  /// `name` says in messages whose limit this is, as in "the session's budget".
  Account(std::optional<uint64_t> limit_bytes, std::string name)
      : limit_bytes_(limit_bytes), name_(std::move(name)) {}

  std::optional<uint64_t> limit_bytes() const { return limit_bytes_; }
  AllocatorStatistics statistics() const;
  uint64_t used_for(Purpose purpose) const { return by_purpose_[static_cast<size_t>(purpose)]; }
  /// Throws OutOfMemory unless that much is left.
  void expect_room(uint64_t bytes) const;

  /// Counts memory that lies elsewhere, such as a caller's inputs, for as long as it lives.
  class Charge {
   public:
    Charge(Account& account, uint64_t bytes, std::optional<Purpose> purpose = {});
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

   private:
    Account& account_;
    uint64_t bytes_;
    std::optional<Purpose> purpose_;
  };

 private:
  friend class Limit;

  /// Reserves `bytes`, calls `attempt`, and keeps the reservation only if that succeeds.
  template <typename Attempt>
  auto within_limit(uint64_t bytes, std::optional<Purpose> purpose, const Attempt& attempt);
  void check_room(uint64_t bytes, uint64_t used) const;
  void release(uint64_t bytes, std::optional<Purpose> purpose) noexcept;

  std::optional<uint64_t> limit_bytes_;
  std::string name_;
  std::atomic<uint64_t> used_bytes_ = 0;
  std::array<std::atomic<uint64_t>, 4> by_purpose_{};
  std::atomic<uint64_t> peak_bytes_ = 0;
  std::atomic<uint64_t> allocations_ = 0;
};

class Limit final : public Adaptor {
 public:
  Limit(std::shared_ptr<Allocator> upstream, std::shared_ptr<Account> account)
      : Adaptor(std::move(upstream)), account_(std::move(account)) {}
  /// If `unit_bytes` is not 0, upstream rounds a block of more than half that size up to a multiple
  /// of it, and all of that is counted.
  Limit(std::shared_ptr<Allocator> upstream, uint64_t limit_bytes, std::string name,
        uint64_t unit_bytes = 0)
      : Adaptor(std::move(upstream)),
        account_(std::make_shared<Account>(limit_bytes, std::move(name))),
        unit_bytes_(unit_bytes) {}

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;

 private:
  uint64_t counted_bytes(const AllocationRequest& request) const;

  std::shared_ptr<Account> account_;
  uint64_t unit_bytes_ = 0;
};

}  // namespace tare::internal
