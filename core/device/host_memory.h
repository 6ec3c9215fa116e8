// The host allocators in service, and the CPU's limits.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/limit.h"
#include "tare/devices.h"

namespace tare::internal {

/// All who select the same entry for a NUMA node share one allocator. Its memory goes back when the
/// last of them, and the last buffer, is gone.
struct MemorySource {
  std::string name;
  /// Its statistics are those of the registered allocator, beneath the pool.
  std::shared_ptr<Allocator> allocator;
};

/// The winner among host allocators for work on `device`, or the one that `forced` names.
MemorySource host_memory(Device device = {}, std::string_view forced = {});

/// The same if that is page-locked, and else the best one that is.
MemorySource transfer_memory(Device device, std::string_view forced = {});

/// The CPU's limit, which its sessions draw on together. The first call settles the options.
std::shared_ptr<Account> open_cpu(const DeviceOptions& options = {});
DeviceInfo describe_cpu();

std::vector<MemorySource> host_memory_in_service();
void forget_cpu_options();

/// It is an error, which names both, if a value is asked for that is neither the one first asked
/// for nor the one in force.
void expect_same_limit(std::string_view what, std::optional<uint64_t> asked_now,
                       std::optional<uint64_t> asked_first, uint64_t actual);

}  // namespace tare::internal
