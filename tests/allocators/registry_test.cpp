// Users' allocators in C++ and in C, and the host allocators under the shared suite.
#include <cstdlib>

#include "allocators/numa.h"
#include "core/device/host_memory.h"
#include "core/memory/block_pool.h"
#include "core/memory/buffer.h"
#include "core/memory/heap_pool.h"
#include "core/memory/pinned_cap.h"
#include "core/memory/tracking.h"
#include "tare/c_api.h"
#include "tests/allocators/contract/contract.h"
#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

template <typename Source, typename... Arguments>
std::shared_ptr<Allocator> tracked(Arguments... arguments) {
  return std::make_shared<Tracking>(std::make_shared<Source>(arguments...), "subject");
}

INSTANTIATE_TEST_SUITE_P(
    Host, AllocatorContract,
    testing::Values(
        Subject{"system", tracked<SystemAllocator>},
        Subject{"numa", [] { return std::make_shared<HeapPool>(tracked<NumaAllocator>(0)); }},
        Subject{"pool_of_pages",
                [] { return std::make_shared<HeapPool>(tracked<SystemAllocator>()); }},
        Subject{"pool_of_blocks",
                [] { return std::make_shared<BlockPool>(tracked<RecordingAllocator>()); }},
        Subject{"limit",
                [] { return std::make_shared<Limit>(tracked<SystemAllocator>(), gibibyte, "it"); }},
        Subject{"pinned_cap",
                [] {
                  return std::make_shared<PinnedCap>(tracked<SystemAllocator>(),
                                                     std::make_shared<Account>(gibibyte, "it"),
                                                     tracked<SystemAllocator>);
                }}),
    testing::PrintToStringParamName());

/// Gives whatever its function does.
class Faulty final : public Allocator {
 public:
  explicit Faulty(void* (*give)()) : give_(give) {}

  void* allocate(const AllocationRequest& /*request*/) override { return give_(); }
  void deallocate(void* /*pointer*/, const AllocationRequest& /*request*/) noexcept override {}

 private:
  void* (*give_)();
};

void load_bundled_model() { const Session session(bundled_model()); }

TEST(UserAllocators, WeightsScratchAndOutputsAllPassThrough) {
  const TensorMap inputs = bundled_inputs(0);
  const auto recorder = std::make_shared<RecordingAllocator>();
  const Registration registration = register_instance("mine", recorder);
  const Session session(bundled_model());
  EXPECT_EQ(session.host_allocator(), "mine");
  EXPECT_THAT(recorder->events, testing::Each(testing::Truly([](const auto& event) {
                return event.request.purpose == Purpose::weights;
              })));
  for (const auto& [name, tensor] : session.run(inputs)) {
    EXPECT_TRUE(recorder->live.contains(tensor.data())) << name;
  }
  uint64_t used = 0;
  uint64_t peak = 0;
  for (const auto& [allocates, block, request] : recorder->events) {
    used = allocates ? used + request.bytes : used - request.bytes;
    peak = std::max(peak, used);
  }
  EXPECT_EQ(peak + inputs.at("image").byte_count(), session.memory().peak_bytes);
}

TEST(UserAllocators, EachFaultGetsAnErrorThatNamesTheAllocator) {
  const auto expect = [](const decltype(AllocatorEntry::create)& create, ErrorCode code,
                         const char* cause) {
    const Registration registration = register_allocator({.name = "mine", .create = create});
    EXPECT_THAT(load_bundled_model, fails_with(code, "'mine'", cause));
  };
  const auto giving = [](void* (*give)()) {
    return [give](const AllocatorQuery&) { return std::make_shared<Faulty>(give); };
  };
  alignas(64) static std::array<char, 2> bytes;
  expect(
      [](const AllocatorQuery&) -> std::shared_ptr<Allocator> {
        throw std::runtime_error("no licence");
      },
      ErrorCode::internal, "no licence");
  expect([](const AllocatorQuery&) { return nullptr; }, ErrorCode::invalid_argument,
         "returned null");
  expect(giving([]() -> void* { return nullptr; }), ErrorCode::out_of_memory, "no room");
  expect(giving([]() -> void* { return &bytes[1]; }), ErrorCode::invalid_argument, "not aligned");
}

TEST(UserAllocators, APlugInRegistersUntilItsHandleGoes) {
  Registration plugin = load_plugin(build_folder() / "lib/guard_page_plugin.so");
  const Session session(bundled_model());
  plugin.reset();
  EXPECT_EQ(session.host_allocator(), "guard_page");
  EXPECT_LT(distance_from_pytorch(session.run(bundled_inputs(3)), 3), 5e-4);
  EXPECT_NE(host_memory().name, "guard_page");
}

TEST(UserAllocators, ABadPlugInIsRefusedWithTheCause) {
  const auto loading = [](const char* name) {
    return [name] { return load_plugin(build_folder() / "lib" / name); };
  };
  EXPECT_THAT(loading("future_abi.so"),
              fails_with(ErrorCode::invalid_argument, "future_abi.so", "version 2", "version 1"));
  EXPECT_THAT(loading("absent.so"), fails_with(ErrorCode::invalid_argument, "absent.so"));
  EXPECT_THAT(loading("libtare.so"),
              fails_with(ErrorCode::invalid_argument, "does not define tare_plugin_allocator"));
}

TEST(UserAllocators, ACAllocatorHasItsStateMadeUsedAndDestroyed) {
  std::string calls;
  static constexpr auto note = [](void* text, const char* call) {
    *static_cast<std::string*>(text) += call;
  };
  tare_allocator table{
      TARE_ABI_VERSION, sizeof table, "in_c", TARE_MEMORY_HOST, 50, TARE_PER_TENSOR, 0, &calls};
  tare_registration* registration = nullptr;
  EXPECT_EQ(tare_register_allocator(&table, &registration), TARE_INVALID_ARGUMENT);
  EXPECT_THAT(tare_last_error(), testing::HasSubstr("needs a name, allocate and deallocate"));

  table.create = [](void* context, const tare_allocator_query*, void** /*state*/) -> const char* {
    note(context, "create ");
    return nullptr;
  };
  table.allocate = [](void* state, const tare_allocation_request* request) {
    note(state, "allocate ");
    return std::aligned_alloc(request->alignment, request->bytes);
  };
  table.deallocate = [](void* state, void* pointer, const tare_allocation_request*) {
    note(state, "free ");
    std::free(pointer);
  };
  table.destroy = [](void* state) { note(state, "destroy"); };
  ASSERT_EQ(tare_register_allocator(&table, &registration), TARE_OK);
  Tensor tensor(DataType::float32, {16});
  tare_unregister(registration);
  tensor = {};
  EXPECT_EQ(calls, "create allocate free destroy");
}

TEST(OutOfMemory, AtEachHostAllocationInTurnIsTypedLeaksNothingAndPasses) {
  const ModelBuilder builder = small_network();
  const std::vector<Tensor> expected = builder.run();
  const auto recorder = std::make_shared<RecordingAllocator>();
  const Registration registration = register_instance("mine", recorder);
  int refusals = 0;
  for (int64_t turn = 0; turn == 0 || recorder->calls_before_refusal < 0; ++turn) {
    recorder->calls_before_refusal = turn;
    std::unique_ptr<Program> program;
    try {
      program = builder.load();
      EXPECT_EQ(relative_error(program->run(builder.inputs()), expected), 0);
    } catch (const OutOfMemory&) {
      ++refusals;
      EXPECT_EQ(relative_error(program ? program->run(builder.inputs()) : builder.run(), expected),
                0);
    }
    program.reset();
    ASSERT_THAT(recorder->live, testing::IsEmpty()) << turn;
  }
  EXPECT_GT(refusals, 15);
}

TEST(Numa, ServesOnlyWhereThereAreSeveralNodesAndTakesTheDevicesNode) {
  EXPECT_THAT(numa_entry(1).refusal({}), testing::Optional(testing::HasSubstr("one NUMA node")));
  EXPECT_EQ(numa_entry(2).refusal({}), std::nullopt);
  EXPECT_EQ(numa_entry(2).create({.numa_node = 1})->traits().numa_node, 1);
}

TEST(CpuLimit, IsSetOnceAndHoldsAllSessionsTogether) {
  reset();
  EXPECT_EQ(configure_device({}, {.memory_limit = 4 * mebibyte}).limit_bytes, 4 * mebibyte);
  EXPECT_THAT([] { configure_device({}, {.memory_limit = 5 * mebibyte}); },
              fails_with(ErrorCode::invalid_argument, "4 MiB", "5 MiB"));
  std::vector<Session> sessions(1,
                                Session(bundled_model(), {.memory_limit = gibibyte, .fit = true}));
  EXPECT_EQ(sessions[0].memory().limit_bytes, 4 * mebibyte);
  const auto load_more = [&] {
    for (int count = 0; count < 4; ++count) {
      // With `fit`, they do not share their weights.
      sessions.emplace_back(bundled_model(), SessionOptions{.fit = true});
    }
  };
  EXPECT_THAT(load_more, fails_with(ErrorCode::out_of_memory, "the limit of cpu"));
  sessions.clear();
  reset();
  EXPECT_EQ(device_info({}).limit_bytes, std::nullopt);
}

}  // namespace
}  // namespace tare::internal
