// Offsets in one arena.
#include "core/plan/packing.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/overlaps.h"

namespace tare::internal {
namespace {

TEST(Packing, ThePeakCountsOnlyWhatIsAliveTogether) {
  const Peak peak = peak_of(std::vector<Lifetime>{{0, 2, 5}, {2, 4, 7}, {3, 9, 1}, {4, 5, 6}});
  EXPECT_EQ(peak.bytes, 8);
  EXPECT_EQ(peak.step, 3);
  EXPECT_EQ(pack({}).bytes, 0);
}

TEST(Packing, AChainTakesItsLargestNeighbouringPair) {
  const std::vector<Lifetime> chain{{0, 2, 3}, {1, 3, 8}, {2, 4, 2}, {3, 5, 9}, {4, 6, 1}};
  EXPECT_EQ(pack(chain).bytes, 11);
}

TEST(Packing, BuffersAliveTogetherNeverOverlap) {
  std::mt19937 random(1);  // NOLINT(cert-*)
  for (int round = 0; round < 100; ++round) {
    std::vector<Lifetime> buffers(1 + random() % 80);
    for (Lifetime& buffer : buffers) {
      buffer.first = static_cast<int64_t>(random() % 40);
      buffer.end = buffer.first + 1 + static_cast<int64_t>(random() % (1 + round));
      buffer.bytes = 64 * (1 + random() % 50);
    }
    const Packing packing = pack(buffers, 2000);
    ASSERT_TRUE(is_sound(buffers, packing)) << round;
    EXPECT_LE(packing.bytes, peak_of(buffers).bytes * 5 / 4) << round;
    EXPECT_EQ(pack(buffers, 2000).offsets, packing.offsets);
  }
}

TEST(Packing, TheCheckSeesAnOverlap) {
  EXPECT_FALSE(is_sound(std::vector<Lifetime>{{0, 2, 4}, {1, 3, 4}}, {{0, 3}, 7}));
  EXPECT_FALSE(is_sound(std::vector<Lifetime>{{0, 2, 4}}, {{0}, 3}));
}

}  // namespace
}  // namespace tare::internal
