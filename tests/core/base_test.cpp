// Sizes, and the thread pool.
#include <algorithm>
#include <atomic>
#include <vector>

#include "core/base/byte_size.h"
#include "core/base/thread_pool.h"
#include "tests/support/errors.h"

namespace tare::internal {
namespace {

TEST(ByteSize, ReadsEveryUsualSpelling) {
  EXPECT_EQ(parse_bytes("4096", 0), 4096);
  EXPECT_EQ(parse_bytes("512MiB", 0), 512 * mebibyte);
  EXPECT_EQ(parse_bytes("2GB", 0), 2'000'000'000);
  EXPECT_EQ(parse_bytes("80 gib", 0), 80 * gibibyte);
  EXPECT_EQ(parse_bytes("1.5g", 0), 1536 * mebibyte);
  EXPECT_EQ(parse_bytes("40%", 1000), 400);
}

TEST(ByteSize, RefusesWhatIsNoSize) {
  for (const char* text : {"", "MiB", "-1", "1x", "nan", "1e30", "101%"}) {
    EXPECT_THAT([&] { parse_bytes(text, 100); }, fails_with(ErrorCode::invalid_argument, text));
  }
}

TEST(ThreadPool, RunsEachTaskOnceAndNoWorkerTwiceAtATime) {
  ThreadPool pool(4);
  for (int count = 0; count < 200; ++count) {
    std::vector<int> runs(count);
    std::array<std::atomic<bool>, 4> busy{};
    pool.for_each(count, [&](int64_t index, int worker) {
      runs[index] += busy.at(worker).exchange(true) ? 100 : 1;
      busy[worker] = false;
    });
    EXPECT_THAT(runs, testing::Each(1));
  }
}

TEST(ThreadPool, RangesCoverEverythingOnce) {
  ThreadPool pool(3);
  std::vector<int> runs(100'003);
  pool.for_ranges(std::ssize(runs), 5, [&](int64_t begin, int64_t end) {
    std::for_each(runs.begin() + begin, runs.begin() + end, [](int& count) { ++count; });
  });
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(ThreadPool, ATasksErrorReachesTheCallerAndThePoolGoesOn) {
  ThreadPool pool(3);
  const auto fail_late = [](int64_t index, int /*worker*/) {
    if (index == 63) {
      throw Error(ErrorCode::internal, "late");
    }
  };
  EXPECT_THAT([&] { pool.for_each(64, fail_late); }, fails_with(ErrorCode::internal, "late"));
  std::atomic<int> runs = 0;
  pool.for_each(8, [&](int64_t, int) { pool.for_each(8, [&](int64_t, int) { ++runs; }); });
  EXPECT_EQ(runs, 64);
}

}  // namespace
}  // namespace tare::internal
