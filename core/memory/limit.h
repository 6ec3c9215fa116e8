// The adaptor that enforces a limit: a device's, or a session's budget.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "core/memory/adaptor.h"

namespace tare::internal {

class Limit final : public Adaptor {
 public:
  /// `name` says in messages whose limit this is, as in "the session's budget".
  Limit(std::shared_ptr<Allocator> upstream, std::optional<uint64_t> limit_bytes, std::string name);

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorStatistics statistics() const override;

  std::optional<uint64_t> limit_bytes() const { return limit_bytes_; }

  /// Counts memory that lies elsewhere, such as a caller's inputs, for as long as it lives.
  class Charge {
   public:
    Charge(Limit& limit, uint64_t bytes);
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

   private:
    Limit& limit_;
    uint64_t bytes_;
  };

 private:
  /// Reserves `bytes`, calls `attempt`, and keeps the reservation only if that succeeds.
  template <typename Attempt>
  auto within_limit(uint64_t bytes, const Attempt& attempt);
  void release(uint64_t bytes) noexcept;

  std::optional<uint64_t> limit_bytes_;
  std::string name_;
  mutable std::mutex mutex_;
  AllocatorStatistics statistics_;
};

}  // namespace tare::internal
