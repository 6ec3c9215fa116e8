#include <gtest/gtest.h>
#include <tare/allocator.h>
#include <tare/session.h>

#include <new>

namespace {

#include "allocators/2.inc"

void* Mine::allocate(const tare::AllocationRequest& request) {
  return operator new(request.bytes, std::align_val_t{request.alignment}, std::nothrow);
}

void Mine::deallocate(void* pointer, const tare::AllocationRequest& request) noexcept {
  operator delete(pointer, std::align_val_t{request.alignment});
}

TEST(AllocatorsPage, AnAllocatorOfYourOwnWins) {
  EXPECT_EQ(tare::Session("model.onnx").host_allocator(), "mine");
}

TEST(AllocatorsPage, ABudgetLiesUnderTheDevicesLimit) {
  if (tare::list_devices().size() == 1) {
    GTEST_SKIP() << "tare was built without the CUDA toolkit";
  }
#include "allocators/1.inc"
  EXPECT_EQ(info.limit_bytes, 8ULL << 30U);
  EXPECT_EQ(detector.memory().limit_bytes, 2ULL << 30U);
}

}  // namespace
