#include "tests/allocators/contract/contract.h"

#include "core/memory/buffer.h"
#include "core/memory/contract.h"

namespace tare::internal {

void AllocatorContract::SetUp() {
  allocator = GetParam().create();
  if (!allocator) {
    GTEST_SKIP() << "this machine has no GPU";
  }
}

TEST_P(AllocatorContract, KeepsEveryRuleAndAllItsBlocksGoBack) {
  for (const ContractRule& rule : contract_rules()) {
    const Device memory_on{GetParam().is_touchable ? DeviceKind::cpu : DeviceKind::cuda};
    EXPECT_EQ(breach_of(rule, *allocator, memory_on), std::nullopt) << rule.name;
  }
  allocator->trim();
  EXPECT_GT(allocator->statistics().peak_bytes, 0);
  EXPECT_EQ(allocator->statistics().used_bytes, 0);
}

TEST_P(AllocatorContract, ASizeThatOverflowsWhenItIsRoundedIsOutOfMemory) {
  EXPECT_THROW(Buffer(allocator, {~uint64_t{0}}), OutOfMemory);
  EXPECT_NE(Buffer(allocator, {100}).data(), nullptr);
}

}  // namespace tare::internal
