// What the pool, the limit and tracking each add.
#include "allocators/system.h"
#include "core/memory/buffer.h"
#include "core/memory/heap_pool.h"
#include "core/memory/limit.h"
#include "core/memory/tracking.h"
#include "tests/support/errors.h"

namespace tare::internal {
namespace {

std::shared_ptr<Allocator> counted_system() {
  return std::make_shared<Tracking>(std::make_shared<SystemAllocator>(), "system");
}

TEST(Pool, SplitsAndMergesWithoutAskingUpstreamAgain) {
  const auto pool = std::make_shared<HeapPool>(counted_system());
  void* const start = Buffer(pool, {8 * mebibyte}).data();
  {
    const Buffer first(pool, {3 * mebibyte});
    const Buffer second(pool, {5 * mebibyte});
  }
  EXPECT_EQ(Buffer(pool, {8 * mebibyte}).data(), start);
  EXPECT_EQ(pool->statistics().allocations, 1);
}

TEST(Pool, TrimGivesBackAllThatIsFree) {
  const auto pool = std::make_shared<HeapPool>(counted_system());
  std::optional<Buffer> large(std::in_place, pool, AllocationRequest{8 * mebibyte});
  const Buffer small(pool, {100});
  large.reset();
  pool->trim();
  EXPECT_LE(pool->statistics().used_bytes, 64 * kibibyte);
}

TEST(Limit, AllowsExactlyItsBytes) {
  const auto limit = std::make_shared<Limit>(counted_system(), 1000, "the limit");
  const Buffer first(limit, {600});
  EXPECT_THAT([&] { const Buffer second(limit, {401}); },
              fails_with(ErrorCode::out_of_memory, "the limit"));
  const Buffer second(limit, {400});
  EXPECT_EQ(limit->statistics().used_bytes, 1000);
}

}  // namespace
}  // namespace tare::internal
