// A session's budget bounds what the GPU really holds, and a plan's total fits in its allocator.
#include "core/base/byte_size.h"
#include "core/device/allocator_registry.h"
#include "core/graph/ports.h"
#include "tests/cuda/cuda_test.h"
#include "tests/support/counting_allocator.h"
#include "tests/support/random_graph.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

/// By the name of the device allocator.
class KeptGpuOutputs : public CudaTest, public testing::WithParamInterface<const char*> {};

TEST_P(KeptGpuOutputs, DoNotTakeTheDevicePastTheBudgetOrPinLargeBlocks) {
  start_over({.granularity = 64 * kibibyte});
  constexpr uint64_t budget = 2 * mebibyte;
  const auto program =
      wide_inside(8192).load({{.device = gpu, .memory_limit = budget, .allocator = GetParam()}});
  std::vector<Tensor> kept;
  for (int64_t rows = 1; rows <= 32; ++rows) {
    kept.push_back(program->run(rows_of_ones(rows), {.outputs_on_device = rows % 4 != 0}).front());
  }
  EXPECT_LE(program->memory().upstream_statistics().peak_bytes, budget);
  program->trim();
  EXPECT_LE(device_info(gpu).held_bytes, 512 * kibibyte);
  EXPECT_LE(cudasim::counts().pinned_bytes, 64 * kibibyte);
}

INSTANTIATE_TEST_SUITE_P(Allocators, KeptGpuOutputs, testing::Values("growth", "blocks"));

class GpuCapacity : public CudaTest {
 protected:
  static std::shared_ptr<CountingAllocator> counting(const AllocatorTraits& traits) {
    const AllocatorQuery query = query_for(MemoryKind::device, gpu);
    return std::make_shared<CountingAllocator>(
        traits, create_allocator(*allocator_registry(query.kind).select(query, "blocks"), query));
  }
};

TEST_F(GpuCapacity, WhatIsAliveAtOnceFitsInAnAllocatorWithNoMoreRoom) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const std::vector<TensorMap> requests = random_inputs(seed);
    const auto allocator = counting({.per_tensor = seed % 5 == 0});
    const Registration registration =
        register_instance("counted", allocator, 50, MemoryKind::device);
    for (int pass = 0; pass < 2; ++pass) {
      const auto program = builder.load({{.device = gpu, .threads = 1}});
      for (const int request : {2, 1, 0, 2}) {
        ASSERT_NO_THROW(program->run(requests[request])) << seed;
      }
      allocator->most_bytes = program->memory().usage().peak_bytes;
    }
  }
}

TEST_F(GpuCapacity, APlansTotalIsEnoughAndEachBlockHasItsPurpose) {
  const ModelBuilder builder = wide_inside(8192);
  const TensorMap inputs = rows_of_ones(100);
  const MemoryPlan plan = builder.load({{.device = gpu}})->plan(shapes_of(inputs));
  const auto allocator = counting({.capacity_bytes = plan.total_bytes});
  const Registration registration = register_instance("counted", allocator, 50, MemoryKind::device);
  const auto program = builder.load({{.device = gpu}});
  const Tensor output = program->run(inputs, {.outputs_on_device = true}).front();
  EXPECT_EQ(allocator->held_for(Purpose::output), output.byte_count());
  EXPECT_EQ(allocator->held_for(Purpose::arena), plan.arena_bytes + plan.inputs_bytes);
  EXPECT_EQ(allocator->held_for(Purpose::weights), plan.weights_bytes);
}

}  // namespace
}  // namespace tare::internal
