#include "tests/allocators/contract/contract.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <random>

#include "core/memory/buffer.h"

namespace tare::internal {
namespace {

/// The blocks that all threads hold.
class LiveRanges {
 public:
  bool add(const void* start, uint64_t bytes) {
    const auto first = reinterpret_cast<uintptr_t>(start);
    const std::scoped_lock lock(mutex_);
    const auto next = ends_.lower_bound(first);
    const bool apart = (next == ends_.end() || next->first >= first + bytes) &&
                       (next == ends_.begin() || std::prev(next)->second <= first);
    ends_[first] = first + bytes;
    return apart;
  }

  void remove(const void* start) {
    const std::scoped_lock lock(mutex_);
    ends_.erase(reinterpret_cast<uintptr_t>(start));
  }

 private:
  std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> ends_;
};

LiveRanges live_ranges;

}  // namespace

void AllocatorContract::SetUp() {
  allocator = GetParam().create();
  if (!allocator) {
    GTEST_SKIP() << "this machine has no GPU";
  }
}

bool AllocatorContract::churn(unsigned seed) const {
  struct Block {
    std::unique_ptr<Buffer> buffer;
    uint64_t bytes;
    unsigned char mark;
  };
  std::mt19937 random(seed);
  std::vector<Block> blocks(12);
  bool sound = true;
  for (int turn = 0; turn < 250 + std::ssize(blocks); ++turn) {
    Block& block = blocks[turn < 250 ? random() % blocks.size() : turn - 250];
    if (block.buffer) {
      const auto* bytes = static_cast<const unsigned char*>(block.buffer->data());
      sound = sound &&
              (!GetParam().is_touchable || std::count(bytes, bytes + block.bytes, block.mark) ==
                                               static_cast<int64_t>(block.bytes));
      live_ranges.remove(bytes);
      block.buffer.reset();
    }
    if (turn < 250) {
      const AllocationRequest request{.bytes = 1 + random() % (uint64_t{1} << random() % 22),
                                      .alignment = uint64_t{1} << random() % 13,
                                      .purpose = static_cast<Purpose>(random() % 4)};
      block = {std::make_unique<Buffer>(allocator, request), request.bytes,
               static_cast<unsigned char>(random())};
      sound = live_ranges.add(block.buffer->data(), block.bytes) && sound &&
              reinterpret_cast<uintptr_t>(block.buffer->data()) % request.alignment == 0;
      std::memset(block.buffer->data(), block.mark, GetParam().is_touchable ? block.bytes : 0);
    }
    if (turn % 64 == 0) {
      allocator->trim();
    }
  }
  return sound;
}

TEST_P(AllocatorContract, RandomBlocksAreAlignedApartAndAllGoBack) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    EXPECT_TRUE(churn(seed)) << "seed " << seed;
  }
  allocator->trim();
  EXPECT_GT(allocator->statistics().peak_bytes, 0);
  EXPECT_EQ(allocator->statistics().used_bytes, 0);
}

TEST_P(AllocatorContract, ThreadsMayShareIt) {
  std::vector<std::future<bool>> threads(4);
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::async(std::launch::async, [this, seed] { return churn(seed); });
  }
  for (std::future<bool>& thread : threads) {
    EXPECT_TRUE(thread.get());
  }
}

TEST_P(AllocatorContract, AnImpossibleRequestIsOutOfMemoryAndTheNextWorks) {
  for (const uint64_t bytes : {uint64_t{1} << 60U, ~uint64_t{0}}) {
    EXPECT_THROW(Buffer(allocator, {bytes}), OutOfMemory);
  }
  EXPECT_NE(Buffer(allocator, {100}).data(), nullptr);
}

}  // namespace tare::internal
