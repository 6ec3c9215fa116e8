#include "core/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <numeric>
#include <string>
#include <thread>

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// The number at `position` in a file; 0 for a missing file, "max" or -1.
double read_number(const fs::path& path, int position = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int index = 0; index <= position; ++index) {
    if (!(file >> number)) {
      return 0;
    }
  }
  return std::max(number, 0.0);
}

template <typename T>
void tighten(T& limit, T candidate) {
  if (candidate > 0 && (limit == 0 || candidate < limit)) {
    limit = candidate;
  }
}

/// The number after `key` in a file of words and numbers.
std::optional<uint64_t> read_figure(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  std::string word;
  while (file >> word && word != key) {
  }
  uint64_t figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

/// What a group and those below it use, less their file cache. Files of tmpfs can only be swapped,
/// and Linux leaves them out of the two lists that are read here.
uint64_t unreclaimable_bytes(const fs::path& group) {
  auto used = static_cast<uint64_t>(std::max(read_number(group / "memory.current"),
                                             read_number(group / "memory.usage_in_bytes")));
  const fs::path figures = group / "memory.stat";
  for (const std::string list : {"active_file", "inactive_file"}) {
    // In version 1, only the totals count the groups below.
    const uint64_t cache =
        read_figure(figures, "total_" + list).value_or(read_figure(figures, list).value_or(0));
    used -= std::min(used, cache);
  }
  return used;
}

void read_memory_limits(const fs::path& group, CgroupLimits& limits) {
  // Version 1 gives this for the groups above, which a container may be unable to see.
  uint64_t limit = read_figure(group / "memory.stat", "hierarchical_memory_limit").value_or(0);
  // Linux slows a group to a crawl past memory.high.
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    tighten(limit, static_cast<uint64_t>(read_number(group / name)));
  }
  if (limit != 0) {
    tighten(limits.memory_bytes, limit);
    const uint64_t left = limit - std::min(limit, unreclaimable_bytes(group));
    limits.free_bytes = std::min(limits.free_bytes.value_or(left), left);
  }
}

void read_group(const fs::path& group, CgroupLimits& limits) {
  const auto read_quota = [&](double quota, double period) {
    tighten(limits.cores, period > 0 ? quota / period : 0);
  };
  read_quota(read_number(group / "cpu.max"), read_number(group / "cpu.max", 1));
  read_quota(read_number(group / "cpu.cfs_quota_us"), read_number(group / "cpu.cfs_period_us"));
  read_memory_limits(group, limits);
}

/// A container may have only its own group mounted, while `path` starts at the machine's root.
fs::path path_below(const fs::path& mount, const fs::path& path) {
  std::error_code ignored;
  for (auto first = path.begin(); first != path.end(); ++first) {
    fs::path rest = std::accumulate(first, path.end(), fs::path(), std::divides());
    if (is_directory(mount / rest, ignored)) {
      return rest;
    }
  }
  return {};
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    read_group(group, limits);
    for (const fs::path& part : path_below(group, fs::path(path).relative_path())) {
      group /= part;
      read_group(group, limits);
    }
  }
  return limits;
}

int usable_cores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  tighten(cores, static_cast<int>(std::ceil(read_cgroup_limits().cores)));
  return std::max(cores, 1);
}

uint64_t usable_memory_bytes() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  tighten(bytes, read_cgroup_limits().memory_bytes);
  return bytes;
}

uint64_t available_memory_bytes(const fs::path& root) {
  const std::optional<uint64_t> kibibytes = read_figure(root / "proc/meminfo", "MemAvailable:");
  const uint64_t bytes = kibibytes ? *kibibytes * 1024 : usable_memory_bytes();
  return std::min(bytes, read_cgroup_limits(root).free_bytes.value_or(bytes));
}

}  // namespace tare::internal
