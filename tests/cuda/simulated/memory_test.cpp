// The promises about memory on CUDA, on simulated devices of any size and with planted failures.
#include "core/base/priority_registry.h"
#include "core/device/host_memory.h"
#include "core/device/open_device.h"
#include "core/memory/buffer.h"
#include "core/run/replicas.h"
#include "tare/c_api.h"
#include "tests/cuda/cuda_test.h"
#include "tests/support/recording_allocator.h"
#include "tests/support/soak.h"

namespace tare::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Device second_gpu{DeviceKind::cuda, 1};
constexpr uint64_t handle_bytes = 8 * mebibyte;
constexpr ErrorCode refused = ErrorCode::invalid_argument;

/// There from static initialisation on, and able to serve only while a test says so.
bool early_serves = false;
const Registration early = register_allocator({
    .name = "early",
    .priority = 60,
    .create = [](const AllocatorQuery&) { return std::make_shared<SystemAllocator>(); },
    .refusal = [](const AllocatorQuery&) { return early_serves ? Refusal() : "is resting"; },
});

uint64_t on_devices() { return cudasim::counts().device_bytes; }
Session open_session(const SessionOptions& options = {.device = gpu}) {
  return Session(bundled_model(), options);
}

using Pinned = CudaTest;

TEST_F(Pinned, WinsWhicheverRegistersFirst) {
  early_serves = true;
  const Registration before = load_plugin(build_folder() / "lib/guard_page_plugin.so");
  EXPECT_EQ(host_memory().name, "early");
  EXPECT_EQ(open_session().host_allocator(), "pinned");
  const Registration after = register_instance("late", std::make_shared<SystemAllocator>(), 99);
  EXPECT_EQ(open_session({}).host_allocator(), "pinned");
  const Tensor tensor(DataType::float32, {10});
  EXPECT_GT(cudasim::counts().pinned_bytes, 0);
  early_serves = false;
}

TEST_F(Pinned, BuffersFromBeforeTheSwitchGoBackToTheirOwnAllocator) {
  const auto recorder = std::make_shared<RecordingAllocator>();
  const Registration registration = register_instance("mine", recorder);
  Tensor old(DataType::float32, {10});
  configure_device(gpu);
  const Tensor fresh(DataType::float32, {10});
  EXPECT_EQ(recorder->live.size(), 1);
  old = {};
  EXPECT_THAT(recorder->live, testing::IsEmpty());
}

TEST_F(Pinned, NeverWinsWithoutCuda) {
  load_backend(DeviceKind::cuda);
  EXPECT_NE(open_session({}).host_allocator(), "pinned");
  start_over({.has_driver = false});
  EXPECT_THAT([] { open_session(); }, fails_with(ErrorCode::device, "driver"));
  EXPECT_NE(open_session({}).host_allocator(), "pinned");
  EXPECT_THAT([] { open_session({.allocator = "pinned"}); },
              fails_with(refused, "CUDA is not enabled"));
  start_over();
}

TEST_F(Pinned, ATieIsAnErrorThatANameSettles) {
  const Registration rival = register_instance("rival", std::make_shared<SystemAllocator>(), 100);
  EXPECT_THAT([] { open_session(); }, fails_with(refused, "'pinned'", "'rival'", "tie"));
  EXPECT_EQ(open_session({.device = gpu, .allocator = "rival"}).host_allocator(), "rival");
  EXPECT_EQ(transfer_memory(gpu, "rival").name, "pinned");
}

TEST_F(Pinned, PastItsShareOfTheCapTheNextAllocatorServesAndTransfersStillFit) {
  configure_device({}, {.pinned_limit = 40 * mebibyte});
  const auto allocator = host_memory(gpu).allocator;
  const Buffer first(allocator, {21 * mebibyte});
  EXPECT_EQ(cudasim::counts().pinned_bytes, 21 * mebibyte);
  const Buffer second(allocator, {10 * mebibyte});
  const Buffer third(allocator, {10 * mebibyte});
  const Buffer transfer(allocator, {.bytes = 19 * mebibyte, .purpose = Purpose::transfer});
  EXPECT_EQ(cudasim::counts().pinned_bytes, 40 * mebibyte);
  EXPECT_THAT(log, ElementsAre(HasSubstr("overflow into pageable memory")));
}

TEST_F(Pinned, ItsCacheMakesWayBeforeATensorOverflows) {
  configure_device({}, {.pinned_limit = 8 * mebibyte});
  const auto allocator = host_memory(gpu).allocator;
  for (uint64_t size = 1; size <= 6; ++size) {
    const Buffer tensor(allocator, {size * mebibyte});
    EXPECT_GE(cudasim::counts().pinned_bytes, size * mebibyte);
  }
  EXPECT_THAT(log, testing::IsEmpty());
}

class Growth : public CudaTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    start_over({.devices = {gibibyte, gibibyte},
                .has_virtual_memory = GetParam(),
                .granularity = 512 * kibibyte});
  }
};

TEST_P(Growth, StartsSmallTakesWhatItNeedsAndGivesItBack) {
  std::optional<Session> session = open_session();
  EXPECT_THAT(log, ElementsAre(HasSubstr(GetParam() ? "'growth'" : "'blocks'")));
  const uint64_t loaded = on_devices();
  EXPECT_LE(loaded, handle_bytes + 4 * mebibyte);
  EXPECT_LT(distance_from_pytorch(session->run(bundled_inputs(1)), 1), 5e-4);
  EXPECT_GT(on_devices(), loaded);
  trim();
  EXPECT_LE(on_devices(), loaded);
  session.reset();
  EXPECT_EQ(on_devices(), 0);
}

TEST_P(Growth, TurnedOffTakesTheLimitAtTheStartAndKeepsIt) {
  configure_device(gpu, {.memory_limit = 64 * mebibyte, .allow_growth = false});
  const Session session = open_session();
  EXPECT_EQ(on_devices(), handle_bytes + 64 * mebibyte);
  const int64_t allocations = cudasim::counts().device_allocations;
  session.run(bundled_inputs(0));
  EXPECT_EQ(cudasim::counts().device_allocations, allocations);
  EXPECT_THROW(Buffer(open_device(gpu)->allocator(), {65 * mebibyte}), OutOfMemory);
  trim();
  EXPECT_EQ(on_devices(), handle_bytes + 64 * mebibyte);
}

TEST_P(Growth, ChangingTheModeIsAnError) {
  open_session();
  for (const Device device : {gpu, second_gpu}) {
    EXPECT_THAT([&] { configure_device(device, {.allow_growth = false}); },
                fails_with(refused, "be off for " + device.name(), "been on since cuda:0"));
  }
  configure_device(second_gpu, {.allow_growth = true});
}

TEST_P(Growth, OutOfMemoryAtEachAllocationInTurnIsTypedLeaksNothingAndPasses) {
  const ModelBuilder builder = small_network();
  const std::vector<Tensor> expected = builder.run();
  int refusals = 0;
  for (bool failed = true; failed;) {
    cudasim::fail_calls(
        {"cublasLtCreate", "cudaStreamCreateWithFlags", "cudaMalloc", "cudaHostAlloc",
         "cuMemAddressReserve", "cuMemCreate", "cuMemMap", "cuMemSetAccess"},
        refusals++, 1'000'000);
    std::unique_ptr<Program> program;
    try {
      program = builder.load({{.device = gpu}});
      program->run(builder.inputs());
    } catch (const OutOfMemory& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
    }
    failed = cudasim::stop_failing();
    EXPECT_LT(
        relative_error(program ? program->run(builder.inputs()) : builder.run({{.device = gpu}}),
                       expected),
        3e-5);
    program.reset();
    ASSERT_EQ(cudasim::counts().objects, 0) << refusals;
  }
  EXPECT_GT(refusals, 5);
}

TEST_P(Growth, AFailureOfAnyCallIsAnErrorAndLeaksNothing) {
  const ModelBuilder builder = small_network();
  const std::vector<Tensor> expected = builder.run();
  int errors = 0;
  for (int turn = 0, failed = 1; failed != 0; ++turn) {
    cudasim::fail_calls({}, turn);
    std::unique_ptr<Program> program;
    try {
      program = builder.load({{.device = gpu}});
      EXPECT_LT(relative_error(program->run(builder.inputs()), expected), 3e-5) << turn;
    } catch (const Error& error) {
      ++errors;
      EXPECT_THAT(error.code(), testing::AnyOf(ErrorCode::device, ErrorCode::out_of_memory))
          << error.what();
    }
    failed = static_cast<int>(cudasim::stop_failing());
    if (program) {
      EXPECT_LT(relative_error(program->run(builder.inputs()), expected), 3e-5) << turn;
    }
    program.reset();
    ASSERT_EQ(cudasim::counts().objects, 0) << turn;
  }
  EXPECT_GT(errors, 30);
}

INSTANTIATE_TEST_SUITE_P(VirtualMemory, Growth, testing::Bool());

using DeviceMemoryTest = CudaTest;

TEST_F(DeviceMemoryTest, TenThousandRunsAndAThousandLoadsLeaveItFlat) {
  ModelBuilder builder;
  builder.output(builder.node(
      "Relu", {builder.node("MatMul", {builder.input({2, 4}), builder.weight({4, 8})})}));
  const auto program = builder.load({{.device = gpu, .threads = 1}});
  const auto holdings = [] {
    const cudasim::Counts now = cudasim::counts();
    return std::tuple(now.device_bytes, now.pinned_bytes, now.objects);
  };
  builder.run({{.device = gpu, .threads = 1}});
  program->run(builder.inputs());
  program->run(builder.inputs());  // From here on it holds its graph.
  const auto before = holdings();
  for (int turn = 0; turn < soak_turns(10'000); ++turn) {
    program->run(builder.inputs());
    if (turn % 10 == 0) {
      builder.run({{.device = gpu, .threads = 1}});
    }
  }
  EXPECT_EQ(holdings(), before);
}

TEST_F(DeviceMemoryTest, AFreedSmallBlockAndNewlyGrownSpaceMergeIntoOne) {
  const auto allocator = open_device(gpu)->allocator();
  void* const small = Buffer(allocator, {mebibyte}).data();
  EXPECT_EQ(Buffer(allocator, {6 * mebibyte}).data(), small);
  EXPECT_EQ(on_devices(), handle_bytes + 6 * mebibyte);
}

TEST_F(DeviceMemoryTest, AnotherStreamGetsFreedMemoryOnlyAfterAWait) {
  const auto device = open_device(gpu, {.memory_limit = 4 * mebibyte});
  const OpenDevice::Lease first(*device, nullptr);
  const OpenDevice::Lease second(*device, nullptr);
  const auto take = [&](const OpenDevice::Lease& lease, uint64_t bytes) {
    return Buffer(device->allocator(), {bytes, 256, gpu, lease.stream().handle()}).data();
  };
  void* const block = take(first, 2 * mebibyte);
  EXPECT_EQ(take(first, 2 * mebibyte), block);
  EXPECT_NE(take(second, 2 * mebibyte), block);
  EXPECT_EQ(cudasim::counts().waits, 0);
  EXPECT_EQ(take(second, 4 * mebibyte), block);
  EXPECT_EQ(cudasim::counts().waits, 2);  // One for each stream.
}

TEST_F(DeviceMemoryTest, TheHandleIsCreatedOnANearlyFullDevice) {
  cudasim::leave_free(0, handle_bytes + 24 * mebibyte);
  configure_device(gpu, {.allow_growth = false});
  EXPECT_LT(distance_from_pytorch(open_session().run(bundled_inputs(0)), 0), 5e-4);
}

TEST_F(DeviceMemoryTest, TheHandleIsCreatedWhenOurOwnCacheHoldsTheMemory) {
  const auto device = open_device(gpu);
  const OpenDevice::Lease first(*device, nullptr);
  Buffer(device->allocator(), {32 * mebibyte}).data();
  cudasim::leave_free(0, mebibyte);
  const OpenDevice::Lease second(*device, nullptr);
  EXPECT_EQ(on_devices(), 2 * handle_bytes);
}

TEST_F(DeviceMemoryTest, AHandleThatCannotBeCreatedBlamesMemory) {
  cudasim::leave_free(0, mebibyte);
  EXPECT_THAT([] { open_session(); },
              fails_with(ErrorCode::out_of_memory, "cuBLAS", "lack of memory", "1 MiB of 2 GiB"));
}

using Limits = CudaTest;

TEST_F(Limits, ADeviceReportsAndLogsItsActualLimit) {
  cudasim::leave_free(0, handle_bytes + 800 * mebibyte);
  EXPECT_EQ(configure_device(gpu, {.memory_limit = 100 * gibibyte}).limit_bytes, 700 * mebibyte);
  EXPECT_EQ(configure_device(second_gpu, {.memory_limit = 11 * mebibyte}).limit_bytes,
            10 * mebibyte);
  EXPECT_THAT(log, ElementsAre(HasSubstr("cuda:0 (simulated): limit 700 MiB"),
                               HasSubstr("cuda:1 (simulated): limit 10 MiB")));
  const auto allocator = open_device(second_gpu)->allocator();
  const Buffer all(allocator, {10 * mebibyte});
  EXPECT_THAT([&] { const Buffer more(allocator, {1}); },
              fails_with(ErrorCode::out_of_memory, "the limit of cuda:1"));
}

TEST_F(Limits, ASecondDeviceLimitIsAnErrorButSessionsMayHaveTheirOwnBudgets) {
  configure_device(gpu, {.memory_limit = 64 * mebibyte});
  configure_device(gpu, {.memory_limit = 64 * mebibyte});
  EXPECT_THAT([] { configure_device(gpu, {.memory_limit = 32 * mebibyte}); },
              fails_with(refused, "64 MiB", "32 MiB"));
  const Session small = open_session({.device = gpu, .memory_limit = 3 * mebibyte});
  const Session large = open_session({.device = gpu, .memory_limit = 40 * mebibyte});
  EXPECT_THAT([&] { small.run(bundled_inputs(0)); },
              fails_with(ErrorCode::out_of_memory, "does not fit in 3 MiB on cuda:0"));
  EXPECT_LT(distance_from_pytorch(large.run(bundled_inputs(0)), 0), 5e-4);
}

TEST_F(Limits, AMissingAllocatorIsAnError) {
  EXPECT_THAT([] { configure_device(gpu, {.allocator = "absent"}); },
              fails_with(refused, "'absent'", "growth, blocks"));
  start_over({.has_virtual_memory = false});
  EXPECT_THAT([] { open_session({.device = gpu, .allocator = "growth"}); },
              fails_with(refused, "no virtual memory management"));
}

TEST_F(Limits, ResetRestoresTheFirstStateAndRefusesWhileBuffersLive) {
  configure_device(gpu, {.memory_limit = 64 * mebibyte, .allow_growth = false});
  TensorMap outputs = open_session().run(bundled_inputs(0), {.outputs_on_device = true});
  EXPECT_THAT(reset, fails_with(refused, "still uses cuda:0"));
  outputs.clear();
  reset();
  EXPECT_NE(host_memory().name, "pinned");
  EXPECT_EQ(
      configure_device(gpu, {.memory_limit = 32 * mebibyte, .allow_growth = true}).limit_bytes,
      32 * mebibyte);
}

TEST_F(Limits, ADevicesHostAllocatorKnowsItsNumaNode) {
  start_over({.devices = {gibibyte, gibibyte}, .first_numa_node = 0});
  for (const Device device : {gpu, second_gpu}) {
    EXPECT_EQ(device_info(device).numa_node, device.index);
    const MemorySource source = host_memory(device);
    EXPECT_EQ(source.allocator->traits().numa_node, device.index);
    EXPECT_NE(Buffer(source.allocator, {100}).data(), nullptr);
  }
}

TEST_F(Limits, FreeAndTotalMemoryAre64BitAndLeaveTheCurrentDevice) {
  start_over({.devices = {80 * gibibyte, gibibyte}});
  cudasim::leave_free(0, 79 * gibibyte);
  cudaSetDevice(1);
  EXPECT_EQ(device_info(gpu).total_bytes, 80 * gibibyte);
  EXPECT_EQ(device_info(gpu).free_bytes, 79 * gibibyte);
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
  EXPECT_EQ(tare_memory_info("cuda:0", &free_bytes, &total_bytes), TARE_OK);
  EXPECT_EQ(free_bytes, 79 * gibibyte);
  EXPECT_EQ(total_bytes, 80 * gibibyte);
  EXPECT_EQ(tare_memory_info("cuda:2", &free_bytes, &total_bytes), TARE_DEVICE_ERROR);
  Buffer(open_device(gpu)->allocator(), {5 * gibibyte}).data();
  open_session().run(bundled_inputs(2));
  int current = 0;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 1);
}

using Strategies = CudaTest;

TEST_F(Strategies, FollowTheTable) {
  using Kind = Strategy::Kind;
  EXPECT_THAT(create_strategy("", 0), testing::FieldsAre(Kind::cpu, ElementsAre(Device())));
  EXPECT_FALSE(is_enabled(DeviceKind::cuda));
  EXPECT_THAT(create_strategy("", 1), testing::FieldsAre(Kind::one_gpu, ElementsAre(gpu)));
  EXPECT_THAT(create_strategy("", 2),
              testing::FieldsAre(Kind::mirrored, ElementsAre(gpu, second_gpu)));
  EXPECT_THAT([] { create_strategy("", -1); }, fails_with(refused, "-1"));
  EXPECT_THAT([] { create_strategy("", 4); }, fails_with(ErrorCode::device, "4 GPUs", "has 3"));
  EXPECT_THAT([] { create_strategy("pod", 1); },
              fails_with(ErrorCode::device, "the back end 'tpu'"));

  std::string address;
  const Registration tpu = register_backend({.kind = DeviceKind::tpu,
                                             .name = "pod",
                                             .priority = 1,
                                             .create = [&](const std::string& given) {
                                               address = given;
                                               return backend_for(DeviceKind::cuda);
                                             }});
  EXPECT_EQ(create_strategy("pod", -1).kind, Kind::tpu);
  EXPECT_EQ(address, "pod");
}

TEST_F(Strategies, ABatchIsSplitUnevenlyAndJoinedInOrder) {
  for (const int64_t count : {0, 2, 7}) {
    ModelBuilder builder;
    builder.output(builder.node("MatMul", {builder.input({2, count, 5}), builder.weight({5, 3})}));
    const Replicas replicas(builder.model(), create_strategy("", 3).devices, {});
    EXPECT_LT(relative_error(replicas.run_split(builder.inputs(), 1), builder.run()), 3e-6);
    for (int64_t index = 0; index < 3; ++index) {
      const MemoryUsage memory = replicas.programs()[index]->memory().usage();
      EXPECT_EQ(memory.peak_bytes > memory.used_bytes, index < count) << index;
    }
  }
}

TEST_F(Strategies, AnOutputWithoutTheBatchAxisIsRefused) {
  ModelBuilder builder;
  builder.output(builder.node("ReduceSum", {builder.input({6, 5})}));
  const Replicas replicas(builder.model(), create_strategy("", 2).devices, {});
  EXPECT_THAT([&] { replicas.run_split(builder.inputs(), 0); },
              fails_with(refused, "cannot be joined"));
}

TEST_F(Strategies, AFailureOnOneDeviceIsReported) {
  const MirroredSession session(bundled_model(), create_strategy("", 2));
  cudasim::leave_free(1, 0);
  EXPECT_THAT([&] { session.run_each(std::vector(3, bundled_inputs(1))); },
              fails_with(ErrorCode::out_of_memory, "request 1 on cuda:1"));
}

}  // namespace
}  // namespace tare::internal
