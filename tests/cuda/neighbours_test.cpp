// tare shares its process with other users of CUDA, and neither may disturb the other.
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class Neighbours : public CudaTest {
 protected:
  Neighbours() {
    builder.output(builder.node(
        "Neg", {builder.node("MatMul", {builder.input({40, 40}), builder.weight({40, 40})})}));
  }

  void TearDown() override {
    builder = {};
    CudaTest::TearDown();
  }

  ModelBuilder builder;
};

TEST_F(Neighbours, AnErrorThatTheCallerHasHandledIsNotBlamedOnARun) {
  const auto program = builder.load({{.device = gpu}});
  void* block = nullptr;
  ASSERT_EQ(cudaMalloc(&block, size_t{1} << 42U), cudaErrorMemoryAllocation);
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-6);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

}  // namespace
}  // namespace tare::internal
