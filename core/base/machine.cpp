#include "core/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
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

void read_group(const fs::path& group, CgroupLimits& limits) {
  const auto read_quota = [&](double quota, double period) {
    tighten(limits.cores, period > 0 ? quota / period : 0);
  };
  read_quota(read_number(group / "cpu.max"), read_number(group / "cpu.max", 1));
  read_quota(read_number(group / "cpu.cfs_quota_us"), read_number(group / "cpu.cfs_period_us"));
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    tighten(limits.memory_bytes, static_cast<uint64_t>(read_number(group / name)));
  }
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
    for (const fs::path& part : fs::path(path).relative_path()) {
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

uint64_t available_memory_bytes() {
  uint64_t bytes = usable_memory_bytes();
  std::ifstream figures("/proc/meminfo");
  std::string word;
  while (figures >> word && word != "MemAvailable:") {
  }
  uint64_t kibibytes = 0;
  figures >> kibibytes;
  tighten(bytes, kibibytes * 1024);
  return bytes;
}

}  // namespace tare::internal
