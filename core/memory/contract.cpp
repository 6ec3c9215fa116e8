#include "core/memory/contract.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal {
namespace {

/// Null if there is no room, however the allocator says so.
void* try_allocate(Allocator& allocator, const AllocationRequest& request) {
  try {
    return allocator.allocate(request);
  } catch (const OutOfMemory&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

/// The blocks that all threads hold of one allocator. After a breach they are never freed, since
/// that could only add a crash to it.
class Blocks {
 public:
  struct Block {
    unsigned char* data = nullptr;
    AllocationRequest request;
    unsigned char mark = 0;
  };

  Blocks(Allocator& allocator, Device memory_on) : allocator_(allocator), device_(memory_on) {}

  /// Its data is null if there is no room.
  Block take(AllocationRequest request, unsigned char mark) {
    request.device = device_;
    const Block block{static_cast<unsigned char*>(try_allocate(allocator_, request)), request,
                      mark};
    if (block.data != nullptr) {
      note(block);
      std::memset(block.data, mark, is_touchable() ? request.bytes : 0);
    }
    return block;
  }

  void give_back(Block& block) {
    if (block.data == nullptr) {
      return;
    }
    const auto is_marked = [&](unsigned char byte) { return byte == block.mark; };
    TARE_CHECK(
        !is_touchable() || std::all_of(block.data, block.data + block.request.bytes, is_marked),
        "a block of {} bytes was written to while it was held", block.request.bytes);
    {
      const std::scoped_lock lock(mutex_);
      ends_.erase(reinterpret_cast<uintptr_t>(block.data));
    }
    allocator_.deallocate(std::exchange(block.data, nullptr), block.request);
  }

  /// Takes and gives back blocks of up to 2 to the `most_bits` bytes, at random.
  void churn(unsigned seed, int turns, unsigned most_bits) {
    std::mt19937 random(seed);
    std::array<Block, 12> held{};
    for (int turn = 0; turn < turns; ++turn) {
      Block& block = held[random() % held.size()];
      give_back(block);
      const AllocationRequest request{
          .bytes = 1 + random() % (uint64_t{1} << random() % (most_bits + 1)),
          .alignment = uint64_t{1} << random() % 13,
          .purpose = static_cast<Purpose>(random() % 4)};
      block = take(request, static_cast<unsigned char>(random()));
      if (turn % 64 == 0) {
        allocator_.trim();
      }
    }
    std::ranges::for_each(held, [&](Block& block) { give_back(block); });
  }

 private:
  bool is_touchable() const { return device_.kind == DeviceKind::cpu; }

  void note(const Block& block) {
    const auto first = reinterpret_cast<uintptr_t>(block.data);
    const std::scoped_lock lock(mutex_);
    const auto next = ends_.lower_bound(first);
    TARE_CHECK((next == ends_.end() || next->first >= first + block.request.bytes) &&
                   (next == ends_.begin() || std::prev(next)->second <= first),
               "a block of {} bytes at {:#x} overlaps one that is still held", block.request.bytes,
               first);
    ends_[first] = first + block.request.bytes;
  }

  Allocator& allocator_;
  Device device_;
  std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> ends_;
};

void check_alignment(Allocator& allocator, Device memory_on) {
  for (uint64_t alignment = 1; alignment <= 4096; alignment *= 2) {
    // They are held together, so that they cannot all get one lucky address.
    std::vector<std::pair<void*, AllocationRequest>> held;
    for (const uint64_t bytes : {1, 3, 24, 100, 4096, 5000, 1 << 20}) {
      const AllocationRequest request{bytes, alignment, memory_on};
      void* block = held.emplace_back(try_allocate(allocator, request), request).first;
      TARE_CHECK(reinterpret_cast<uintptr_t>(block) % alignment == 0,
                 "a block of {} bytes at {} is not aligned to {}", bytes, block, alignment);
    }
    for (const auto& [block, request] : held) {
      if (block != nullptr) {
        allocator.deallocate(block, request);
      }
    }
  }
}

void check_overlap(Allocator& allocator, Device memory_on) {
  for (const unsigned most_bits : {8, 16, 21}) {
    Blocks(allocator, memory_on).churn(most_bits, 250, most_bits);
  }
}

void check_threads(Allocator& allocator, Device memory_on) {
  constexpr unsigned count = 4;
  constexpr auto duration = std::chrono::milliseconds(200);
  Blocks blocks(allocator, memory_on);
  const auto end = std::chrono::steady_clock::now() + duration;
  const auto work = [&](unsigned seed) {
    blocks.churn(seed, 100, 21);
    // Small blocks keep the threads inside the allocator for most of their time.
    while (std::chrono::steady_clock::now() < end) {
      blocks.churn(seed += count, 100, 6);
    }
  };
  std::array<std::future<void>, count> threads;
  for (unsigned seed = 0; seed < count; ++seed) {
    threads[seed] = std::async(std::launch::async, work, seed);
  }
  std::ranges::for_each(threads, &std::future<void>::get);
}

// It may refuse them, or give a block that can be freed.
void check_zero_sizes(Allocator& allocator, Device memory_on) {
  Blocks blocks(allocator, memory_on);
  const AllocationRequest nothing{0, 64, memory_on};
  std::vector<Blocks::Block> held;
  for (unsigned char mark = 1; mark <= 8; ++mark) {
    held.push_back(blocks.take({64}, mark));
    void* empty = try_allocate(allocator, nothing);
    held.push_back(blocks.take({64}, mark));
    if (empty != nullptr) {
      allocator.deallocate(empty, nothing);
    }
  }
  std::ranges::for_each(held, [&](Blocks::Block& block) { blocks.give_back(block); });
}

void check_failure(Allocator& allocator, Device memory_on) {
  const auto expect_service = [&](const char* when) {
    const AllocationRequest small{100, 64, memory_on};
    void* block = try_allocate(allocator, small);
    TARE_CHECK(block != nullptr, "it has no room for 100 bytes {}", when);
    allocator.deallocate(block, small);
  };
  expect_service("at the start");
  constexpr uint64_t impossible = uint64_t{1} << 60U;
  for (const uint64_t bytes : {impossible, impossible + 4096}) {
    TARE_CHECK(try_allocate(allocator, {bytes, 64, memory_on}) == nullptr,
               "it gave a block for {}, which no machine has", format_bytes(bytes));
  }
  expect_service("after a request that it refused");
}

constexpr std::array rules{
    ContractRule{"alignment", check_alignment},
    ContractRule{"overlap", check_overlap},
    ContractRule{"threads", check_threads, true},
    ContractRule{"zero sizes", check_zero_sizes, true},
    ContractRule{"failure", check_failure},
};

}  // namespace

std::span<const ContractRule> contract_rules() { return rules; }

std::optional<std::string> breach_of(const ContractRule& rule, Allocator& allocator,
                                     Device memory_on) {
  try {
    rule.check(allocator, memory_on);
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace tare::internal
