// Plans on a GPU, where a step may also run on the host and a tensor may be copied across.
#include "core/base/byte_size.h"
#include "core/graph/ports.h"
#include "tests/cuda/cuda_test.h"
#include "tests/support/random_graph.h"

namespace tare::internal {
namespace {

using GpuPlans = CudaTest;

TEST_F(GpuPlans, RandomGraphsGiveTheOraclesAnswersAndKeepWithinTheirPlans) {
  const ModelBuilder keeps_the_device_open = random_graph(1, false);
  const auto open = keeps_the_device_open.load({{.device = gpu}});
  for (unsigned seed = 0; seed < 80; ++seed) {
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const SessionOptions options{.device = gpu, .threads = 1, .optimize = seed % 5 != 0};
    const auto program = builder.load({options});
    const auto pooled = builder.load({.session = options, .uses_arenas = false});
    for (const TensorMap& inputs : random_inputs(seed)) {
      const uint64_t before = program->memory().usage().peak_bytes;
      const std::vector<Tensor> actual = program->run(inputs);
      ASSERT_LT(relative_error(actual, builder.run_plainly(inputs)), 1e-4) << seed;
      ASSERT_EQ(relative_error(pooled->run(inputs), actual), 0) << seed;
      const MemoryPlan plan = program->plan(shapes_of(inputs));
      const uint64_t peak = program->memory().usage().peak_bytes;
      ASSERT_LE(peak, std::max(before, plan.total_bytes)) << seed;
      ASSERT_TRUE(!plan.exact || peak == std::max(before, plan.least_bytes)) << seed;
    }
  }
}

ModelBuilder three_convolutions() {
  ModelBuilder builder;
  ValueId x = builder.input({4, 32, 56, 56});
  for (int layer = 0; layer < 3; ++layer) {
    x = builder.node("Relu", {builder.node("Conv", {x, builder.weight({32, 32, 3, 3})})});
  }
  builder.output(x);
  return builder;
}

TEST_F(GpuPlans, ThePlannedTotalIsWhatTheDeviceHoldsAndALimitThatWorks) {
  const ShapeMap shapes{{"input0", {4, 32, 56, 56}}};
  const uint64_t fastest = three_convolutions().load({{.device = gpu}})->plan(shapes).total_bytes;
  for (const uint64_t limit : {fastest, fastest - 2 * mebibyte}) {
    start_over();
    configure_device(gpu, {.memory_limit = limit});
    const ModelBuilder builder = three_convolutions();
    const auto program = builder.load({{.device = gpu}});
    EXPECT_EQ(program->lean_nodes().empty(), limit == fastest);
    EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-5);
    const uint64_t allocations = program->memory().upstream_statistics().allocations;
    program->run(builder.inputs());
    EXPECT_EQ(program->memory().upstream_statistics().allocations, allocations);
    EXPECT_EQ(device_info(gpu).held_bytes, program->plan(shapes).total_bytes);
  }
}

}  // namespace
}  // namespace tare::internal
