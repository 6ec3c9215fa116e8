// How products use cuBLAS's search for an algorithm, and what they do where it has none.
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

using Cublas = CudaTest;

TEST_F(Cublas, AWarmRunSearchesForNoAlgorithm) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load({{.device = gpu}});
  program->run(builder.inputs());
  const int64_t searches = cudasim::counts().searches;
  EXPECT_GT(searches, 0);
  program->run(builder.inputs());
  EXPECT_EQ(cudasim::counts().searches, searches);
}

TEST_F(Cublas, ABiasThatItHasNoAlgorithmForIsAddedApart) {
  start_over({.has_bias_epilogue = false});
  const ModelBuilder builder = small_network();
  EXPECT_LT(relative_error(builder.run({{.device = gpu}}), builder.run_plainly()), 3e-5);
}

TEST_F(Cublas, ADepthPast32BitsIsRefusedAtItsNode) {
  start_over({.devices = {uint64_t{16} << 30U}});
  constexpr int64_t depth = int64_t{1} << 31U;
  void* untouched = nullptr;
  ASSERT_EQ(cudaMalloc(&untouched, depth * sizeof(float)), cudaSuccess);
  ModelBuilder builder;
  const ValueId vector = builder.input(Tensor(DataType::float32, {depth}, untouched, {}, gpu));
  builder.output(builder.node("MatMul", {vector, vector}));
  EXPECT_THAT([&] { builder.run({{.device = gpu}}); },
              fails_with(ErrorCode::unsupported, "MatMul0", "a side of 2147483648 elements"));
  cudaFree(untouched);
}

}  // namespace
}  // namespace tare::internal
