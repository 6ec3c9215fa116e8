// A container's limits, read from files that stand in for those of Linux.
#include "core/base/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal {
namespace {

class Machine : public testing::Test {
 protected:
  void SetUp() override {
    write("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB");
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  void write_mib(const std::string& name, uint64_t count) const {
    write("sys/fs/cgroup/" + name, std::to_string(count * mebibyte));
  }
  void write_figures(const std::string& group, const std::map<std::string, uint64_t>& mib) const {
    std::string text;
    for (const auto& [key, count] : mib) {
      text += fmt::format("{} {}\n", key, count * mebibyte);
    }
    write("sys/fs/cgroup/" + group + "/memory.stat", text);
  }

  const std::filesystem::path root = testing::TempDir() + fmt::format("tare-cgroups-{}", getpid());
};

TEST_F(Machine, TakesTheTightestLimitsOfNestedGroups) {
  write("proc/self/cgroup", "0::/outer/inner");
  write("sys/fs/cgroup/outer/cpu.max", "150000 100000");
  write("sys/fs/cgroup/outer/memory.max", "max");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  write_mib("outer/inner/memory.max", 8192);
  EXPECT_EQ(read_cgroup_limits(root).cores, 1.5);
  EXPECT_EQ(read_cgroup_limits(root).memory_bytes, 8 * gibibyte);
}

TEST_F(Machine, FreeMemoryIsTheLimitLessWhatIsUsedAndIsNoFileCache) {
  write("proc/self/cgroup", "0::/");
  write_mib("memory.current", 900);
  EXPECT_EQ(available_memory_bytes(root), 8 * gibibyte);
  write_mib("memory.max", 1024);
  EXPECT_EQ(available_memory_bytes(root), 124 * mebibyte);
  write_figures("", {{"file", 500}, {"shmem", 200}, {"active_file", 100}, {"inactive_file", 200}});
  EXPECT_EQ(available_memory_bytes(root), 424 * mebibyte);
  write("proc/meminfo", "MemAvailable: 1024 kB");
  EXPECT_EQ(available_memory_bytes(root), mebibyte);
}

TEST_F(Machine, MemoryHighIsALimitAndAGroupPastItHasNothingFree) {
  write("proc/self/cgroup", "0::/job");
  write_mib("job/memory.max", 1024);
  write_mib("job/memory.high", 512);
  write_mib("job/memory.current", 600);
  EXPECT_EQ(read_cgroup_limits(root).memory_bytes, 512 * mebibyte);
  EXPECT_EQ(available_memory_bytes(root), 0);
}

TEST_F(Machine, AGroupAboveMayBeFullerThanTheTightestOne) {
  write("proc/self/cgroup", "0::/pod/job");
  write_mib("pod/memory.max", 4096);
  write_mib("pod/memory.current", 4000);
  write_mib("pod/job/memory.max", 1024);
  write_mib("pod/job/memory.current", 100);
  EXPECT_EQ(available_memory_bytes(root), 96 * mebibyte);
}

TEST_F(Machine, Version1CountsTheCacheOfTheGroupsBelowAndTheLimitsOfThoseAbove) {
  write("proc/self/cgroup", "4:memory:/job\n0::/");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712");
  write_mib("memory/job/memory.usage_in_bytes", 900);
  write_figures("memory/job", {{"hierarchical_memory_limit", 1024},
                               {"inactive_file", 1},
                               {"total_inactive_file", 200},
                               {"total_active_file", 100}});
  EXPECT_EQ(read_cgroup_limits(root).memory_bytes, gibibyte);
  EXPECT_EQ(available_memory_bytes(root), 424 * mebibyte);
}

TEST_F(Machine, FindsItsGroupWhereOnlyTheContainersPartIsMounted) {
  write("proc/self/cgroup", "2:cpu,cpuacct:/containers/abc/job");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(read_cgroup_limits(root).cores, 2);
}

}  // namespace
}  // namespace tare::internal
