// What this process may use of the machine, with its container's limits counted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tare::internal {

struct CgroupLimits {
  double cores = 0;           ///< 0 if there is no quota.
  uint64_t memory_bytes = 0;  ///< 0 if there is no limit.
  /// What the fullest group has left, if it gives up its file cache. Empty if there is no limit.
  std::optional<uint64_t> free_bytes;
};

/// The tightest limits, of cgroup version 1 or 2, on this process's group and those above it.
/// `root` holds proc/ and sys/.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

int usable_cores();
uint64_t usable_memory_bytes();
/// What could be allocated now without swapping, and without passing a group's limit.
uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace tare::internal
