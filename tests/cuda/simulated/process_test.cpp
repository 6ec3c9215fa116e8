// What tare does to the state that CUDA keeps for the whole process.
#include "core/device/host_memory.h"
#include "tests/cuda/callers_stream.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

using Process = CudaTest;

TEST_F(Process, OpensOnlyTheGpuThatIsAskedFor) {
  ASSERT_EQ(list_devices().size(), 4);
  const Tensor before(DataType::float32, {10});
  EXPECT_THAT(cudasim::counts().open_devices, testing::IsEmpty());

  Session(bundled_model(), {.device = {DeviceKind::cuda, 1}}).run(bundled_inputs(0));
  const Tensor after(DataType::float32, {10});
  EXPECT_EQ(Session(bundled_model()).host_allocator(), "pinned");
  EXPECT_THAT(cudasim::counts().open_devices, testing::ElementsAre(1));
}

TEST_F(Process, AStreamOfAnotherGpuIsRefused) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load({{.device = {DeviceKind::cuda, 1}}});
  const CallersStream stream;
  EXPECT_THAT([&] { program->run(builder.inputs(), {.stream = stream.get()}); },
              fails_with(ErrorCode::invalid_argument, "on cuda:0", "session on cuda:1"));
}

}  // namespace
}  // namespace tare::internal
