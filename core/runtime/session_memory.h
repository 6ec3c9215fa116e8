// The allocators that one session draws on, and its budget.
#pragma once

#include <list>
#include <optional>

#include "core/memory/host_memory.h"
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
  /// Null on the CPU.
  const DeviceMemory* device() const { return device_.device ? &device_ : nullptr; }

  MemoryUsage usage() const;
  /// Of the registered allocator on the session's device, beneath the pool.
  AllocatorStatistics upstream_statistics() const;
  void trim() const;

  /// Counts the caller's tensors on the session's device for as long as the result lives.
  std::list<Account::Charge> charge(const TensorMap& tensors) const;

 private:
  MemorySource source_;
  std::shared_ptr<Account> budget_;
  /// Null on an accelerator.
  std::shared_ptr<Account> cpu_limit_;
  std::shared_ptr<Allocator> host_;
  DeviceMemory device_;
};

}  // namespace tare::internal
