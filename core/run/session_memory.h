// The allocators that one session draws on, and its budget.
#pragma once

#include <list>
#include <optional>

#include "core/device/host_memory.h"
#include "core/op/delegate.h"
#include "core/op/device_queue.h"
#include "tare/session.h"

namespace tare::internal {

class SessionMemory {
 public:
  explicit SessionMemory(const SessionOptions& options);
  SessionMemory(const SessionMemory&) = delete;
  SessionMemory& operator=(const SessionMemory&) = delete;
  /// Trims, so that closing a session gives its memory back even while others are open.
  ~SessionMemory();

  const std::string& host_allocator_name() const { return source_.name; }
  /// On the CPU, it draws on the budget.
  TensorFactory host(Purpose purpose) const { return {host_, purpose}; }
  const std::shared_ptr<Allocator>& host_allocator() const { return host_; }
  /// For the few bytes that planning computes with. It has to work when the budget is spent or the
  /// allocator is full, if only to say what would be enough.
  const std::shared_ptr<Allocator>& unbudgeted() const { return unbudgeted_; }
  /// Null if the session's tensors lie on the host.
  const DeviceMemory* device() const { return device_.device ? &device_ : nullptr; }
  /// May be null. It draws on the budget.
  const std::shared_ptr<Delegate>& delegate() const { return delegate_; }

  /// False if the allocator wants a call for each tensor.
  bool allows_arenas() const;
  /// The budget, or else the device's limit.
  uint64_t limit_bytes() const { return limit_bytes_; }
  /// What the session's weights and one run could have now: the budget, or else what is free.
  uint64_t room_for_runs() const;
  MemoryUsage usage() const;
  /// The caller's inputs have no purpose.
  uint64_t used_for(Purpose purpose) const { return budget_->used_for(purpose); }
  /// The same for all sessions that draw on one allocator for their device.
  const void* home() const;
  /// Of the registered allocator on the session's device, beneath the pool.
  AllocatorStatistics upstream_statistics() const;
  void trim() const;
  /// Of the pool on the session's device; see Pool.
  uint64_t refusals_with_slack() const;

  /// Throws OutOfMemory unless the budget has that much left.
  void expect_room(uint64_t bytes) const { budget_->expect_room(bytes); }
  /// Counts the caller's tensors on the session's device for as long as the result lives. A run
  /// copies an accelerator's booleans, and the copy counts in their place.
  std::list<Account::Charge> charge(const TensorMap& tensors) const;
  /// The same for weights that another session has allocated, or that lie in a file's pages.
  std::shared_ptr<void> charge_for_weights(uint64_t bytes) const;

 private:
  /// `shared` under the budget, through a pool of the session's own if there is a budget to keep.
  std::shared_ptr<Allocator> within_budget(std::shared_ptr<Allocator> shared);

  MemorySource source_;
  std::shared_ptr<Allocator> unbudgeted_;
  uint64_t limit_bytes_ = 0;
  std::shared_ptr<Account> budget_;
  /// Null on an accelerator.
  std::shared_ptr<Account> cpu_limit_;
  /// All that is charged, and so leaves less to the pool. It is set only if the session has a pool
  /// of its own.
  std::shared_ptr<Account> charged_;
  /// Null if the allocator wants none.
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<Allocator> host_;
  DeviceMemory device_;
  std::shared_ptr<Delegate> delegate_;
};

}  // namespace tare::internal
