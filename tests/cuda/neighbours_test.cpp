// tare shares its process with other users of CUDA, and neither may disturb the other.
#include <thread>

#include "tests/cuda/cuda_test.h"
#include "tests/cudasim/driver.h"

namespace tare::internal {
namespace {

using Neighbours = CudaTest;

TEST_F(Neighbours, AnErrorThatTheCallerHasHandledIsNotBlamedOnARun) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load({{.device = gpu}});
  void* block = nullptr;
  ASSERT_EQ(cudaMalloc(&block, size_t{1} << 42U), cudaErrorMemoryAllocation);
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-5);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

TEST_F(Neighbours, AThreadThatHadNoContextIsLeftWithNone) {
  std::thread([] {
    small_network().run({{.device = gpu}});
    CUcontext context = nullptr;
    ASSERT_EQ(DRIVER(cuCtxGetCurrent)(&context), CUDA_SUCCESS);
    EXPECT_EQ(context, nullptr);
  }).join();
}

}  // namespace
}  // namespace tare::internal
