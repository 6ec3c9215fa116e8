// Runs that do not fit side by side take turns.
#include "core/run/turns.h"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <latch>

#include "tests/support/errors.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

using namespace std::chrono_literals;

constexpr int thread_count = 16;

/// Its run takes far more than its weights and its output.
ModelBuilder wide_in_the_middle() {
  ModelBuilder builder;
  const ValueId wide = builder.node("MatMul", {builder.input({512, 8}), builder.weight({8, 1024})});
  builder.output(builder.node("MatMul", {builder.node("Tanh", {wide}), builder.weight({1024, 2})}));
  return builder;
}

uint64_t budget_for(int runs, const ModelBuilder& builder) {
  const MemoryPlan plan = builder.load({{.threads = 1}})->plan({{"input0", {512, 8}}});
  return plan.weights_bytes + (plan.total_bytes - plan.weights_bytes) * (4 * runs + 1) / 4;
}

/// A run that stays in its turn, with its memory, until it is told to go on.
class PausedRun {
 public:
  PausedRun(const Program& program, const TensorMap& inputs)
      : thread_([&, this] {
          program.run(inputs, {.should_stop = [this] {
                        if (!std::exchange(has_paused_, true)) {
                          is_in_.count_down();
                          may_go_on_.wait();
                        }
                        return false;
                      }});
        }) {
    is_in_.wait();
  }
  PausedRun(const PausedRun&) = delete;
  PausedRun& operator=(const PausedRun&) = delete;
  ~PausedRun() { may_go_on_.count_down(); }

 private:
  std::latch is_in_{1};
  std::latch may_go_on_{1};
  bool has_paused_ = false;
  std::jthread thread_;
};

TEST(Concurrent, SixteenThreadsAllRunUnderABudgetThatHoldsTwo) {
  const ModelBuilder builder = wide_in_the_middle();
  const std::vector<Tensor> expected = builder.run_plainly();
  const uint64_t budget = budget_for(2, builder);
  for (const bool fits : {false, true}) {
    const auto program = builder.load({{.threads = 1, .memory_limit = budget, .fit = fits}});
    std::atomic<int> right = 0;
    std::vector<std::jthread> threads(thread_count);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 6; ++round) {
          // It yields with its memory in hand, so that runs overlap on any machine.
          const auto yield = [] {
            std::this_thread::sleep_for(200us);
            return false;
          };
          const std::vector<Tensor> outputs =
              program->run(builder.inputs(), {.should_stop = yield});
          right += relative_error(outputs, expected) < 1e-4 ? 1 : 0;
        }
      });
    }
    threads.clear();
    EXPECT_EQ(right, 6 * thread_count);
    EXPECT_THAT(program->memory().usage().peak_bytes,
                testing::AllOf(testing::Gt(budget * 2 / 3), testing::Le(budget)));
  }
}

TEST(Concurrent, ARunWaitsForRoomUpToItsTimeout) {
  const ModelBuilder builder = wide_in_the_middle();
  const auto program =
      builder.load({{.threads = 1, .memory_limit = budget_for(1, builder), .timeout = 1h}});
  std::optional<PausedRun> first(std::in_place, *program, builder.inputs());
  int asked = 0;
  try {
    program->run(builder.inputs(), {.should_stop = [&] { return ++asked > 5; }});
    ADD_FAILURE() << "it ran beside the first";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::cancelled);
  }
  auto second = std::async(std::launch::async, [&] { return program->run(builder.inputs()); });
  EXPECT_EQ(second.wait_for(30ms), std::future_status::timeout);
  first.reset();
  EXPECT_LT(relative_error(second.get(), builder.run_plainly()), 1e-4);
}

TEST(Concurrent, ARunThatCanNeverFitIsRefusedWithoutWaiting) {
  const ModelBuilder builder = wide_in_the_middle();
  const auto program = builder.load({{.threads = 1, .memory_limit = budget_for(1, builder)}});
  const PausedRun first(*program, builder.inputs());
  EXPECT_THROW(program->run({{"input0", Tensor(DataType::float32, {4096, 8})}}), OutOfMemory);
}

TEST(Concurrent, ARunWaitsForOutputsThatAnotherThreadIsAboutToDrop) {
  ModelBuilder builder;
  builder.output(builder.node("Neg", {builder.input({1 << 18})}));
  const auto program = builder.load({{.threads = 1, .memory_limit = 5U << 19U}});
  std::vector<Tensor> held = program->run(builder.inputs());
  auto second = std::async(std::launch::async, [&] { return program->run(builder.inputs()); });
  EXPECT_EQ(second.wait_for(30ms), std::future_status::timeout);
  held.clear();
  held = second.get();
  EXPECT_THROW(program->run(builder.inputs()), OutOfMemory);
}

TEST(Concurrent, TurnsGoByArrivalSoSmallRunsCannotStarveALargeOne) {
  Turns turns;
  const ShouldStop never;
  const Stopper patient({}, never);
  std::optional<Turns::Turn> first(std::in_place, turns, 0.3, patient);
  const Turns::Turn beside(turns, 0.0, patient);
  std::vector<double> order;
  std::vector<std::jthread> threads;
  for (const double share : {0.9, 0.2, 0.95}) {
    std::promise<void> waits;
    const std::future<void> is_in_line = waits.get_future();
    threads.emplace_back([&, share, waits = std::move(waits), has_said = false]() mutable {
      const ShouldStop says_so = [&] {
        if (!std::exchange(has_said, true)) {
          waits.set_value();
        }
        return false;
      };
      const Stopper stopper({}, says_so);
      const Turns::Turn turn(turns, share, stopper);
      order.push_back(share);
    });
    is_in_line.wait();
  }
  const Stopper hurried(10ms, never);
  EXPECT_THROW(Turns::Turn(turns, 0.1, hurried), Error);
  first.reset();
  threads.clear();
  EXPECT_THAT(order, testing::ElementsAre(0.9, 0.2, 0.95));
}

}  // namespace
}  // namespace tare::internal
