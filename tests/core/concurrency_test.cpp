// What many threads may do at once. CI runs these under ThreadSanitizer too.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "allocators/system.h"
#include "core/run/replicas.h"
#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

TEST(Concurrent, EightThreadsGetTheirOwnAnswersWhileAllocatorsComeAndGo) {
  constexpr int threads = 8;
  constexpr int rounds = 3;
  const Session session(bundled_model(), {.threads = 2});
  std::atomic<int> matches = 0;
  std::atomic<int> changes = 0;
  const std::jthread meddler([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Registration pooled =
          register_instance("pooled", std::make_shared<SystemAllocator>(), 50);
      session.trim();
      const Tensor from_the_pooled(DataType::float32, {1000});
      const Registration one_by_one =
          register_instance("one by one", std::make_shared<RecordingAllocator>(), 60);
      const ModelBuilder network = small_network();
      network.run({{.threads = 1}});
      trim();
      ++changes;
    }
  });
  std::vector<TensorMap> inputs;
  std::vector<Tensor> expected;
  for (int picture = 0; picture < bundled_pictures; ++picture) {
    inputs.push_back(bundled_inputs(picture));
    expected.push_back(Session(bundled_model(), {.threads = 1}).run(inputs.back()).at("masks"));
  }
  const int changes_before = changes;
  std::vector<std::jthread> runners;
  runners.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    runners.emplace_back([&, thread] {
      for (int round = 0; round < rounds || changes < changes_before + 2; ++round) {
        const int picture = (thread + round) % bundled_pictures;
        const double error =
            relative_error({session.run(inputs[picture]).at("masks")}, {expected[picture]});
        matches += error == 0 && round < rounds ? 1 : 0;
      }
    });
  }
  runners.clear();
  EXPECT_EQ(matches, threads * rounds);
}

/// A Loop that counts to the largest int64.
ModelBuilder endless_loop() {
  ModelBuilder builder;
  builder.output(
      builder.node("Loop", {builder.integers({INT64_MAX}), no_value, builder.input({1})}));
  Model& model = builder.model();
  const std::vector carried{model.add_value({"trip"}), model.add_value({"go"}),
                            model.add_value({"x"})};
  model.graph.nodes.back().bodies.push_back({"body", carried, {carried[1], carried[2]}, {{}, {}}});
  return builder;
}

TEST(Concurrent, AnotherThreadCancelsAnEndlessLoop) {
  const ModelBuilder builder = endless_loop();
  const auto program = builder.load();
  std::atomic<int> asked = 0;
  std::atomic<bool> stops = false;
  const std::jthread canceller([&] {
    while (asked < 100) {
      std::this_thread::yield();
    }
    stops = true;
  });
  const RunOptions options{.should_stop = [&] { return ++asked > 0 && stops; }};
  EXPECT_THAT([&] { program->run(builder.inputs(), options); },
              fails_with(ErrorCode::cancelled, "Loop0", "cancelled"));
}

TEST(Concurrent, CancellingStopsEveryReplica) {
  ModelBuilder builder = endless_loop();
  const Replicas replicas(builder.model(), std::array<Device, 2>{}, {});
  const std::vector requests(3, builder.inputs());
  EXPECT_THAT([&] { replicas.run_each(requests, [asked = 0]() mutable { return ++asked > 100; }); },
              fails_with(ErrorCode::cancelled));
}

TEST(Concurrent, AFailureOfAnyReplicaStopsTheOthersAndIsTheOneReported) {
  ModelBuilder builder = endless_loop();
  const Replicas replicas(builder.model(), std::array<Device, 3>{}, {});
  for (size_t failing = 0; failing < 3; ++failing) {
    std::vector requests(3, builder.inputs());
    requests[failing].clear();
    EXPECT_THAT([&] { replicas.run_each(requests); },
                fails_with(ErrorCode::invalid_argument, fmt::format("request {}", failing)));
  }
}

TEST(Cancelling, AtEachStepInTurnLeavesTheSessionAsItWas) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load();
  const uint64_t weights = program->memory().usage().used_bytes;
  int steps = 0;
  const std::vector<Tensor> expected =
      program->run(builder.inputs(), {.should_stop = [&] { return ++steps < 0; }});
  ASSERT_GT(steps, 5);
  const uint64_t held = program->memory().usage().used_bytes;
  EXPECT_GT(held, weights);
  for (int turn = 0; turn < steps; ++turn) {
    const RunOptions options{.should_stop = [left = turn]() mutable { return left-- == 0; }};
    EXPECT_THAT([&] { program->run(builder.inputs(), RunOptions(options)); },
                fails_with(ErrorCode::cancelled));
    EXPECT_EQ(program->memory().usage().used_bytes, held);
    EXPECT_EQ(relative_error(program->run(builder.inputs()), expected), 0);
  }
}

}  // namespace
}  // namespace tare::internal
