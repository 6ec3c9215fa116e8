// Runs against the oracle, and plans against what runs really take.
#include <algorithm>
#include <random>
#include <ranges>

#include "allocators/system.h"
#include "core/base/byte_size.h"
#include "core/graph/ports.h"
#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"
#include "tests/support/random_graph.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

using testing::IsEmpty;

class Plans : public testing::Test {
  /// Under AddressSanitizer, the one that is built in allows no arena.
  Registration pooled_ = register_instance("pooled", std::make_shared<SystemAllocator>(), 20);
};

/// Each case takes a range of seeds.
class RandomGraphs : public Plans, public testing::WithParamInterface<unsigned> {
 protected:
  static constexpr unsigned seeds_in_a_case = 50;
  static auto seeds() {
    return std::views::iota(GetParam() * seeds_in_a_case, (GetParam() + 1) * seeds_in_a_case);
  }
};

TEST_P(RandomGraphs, GiveTheOraclesAnswersAtEachShapeOfASession) {
  for (const unsigned seed : seeds()) {
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const auto plain = builder.load({{.threads = 1, .optimize = false}, {"plain"}});
    const auto tuned = builder.load({{.threads = 1}});
    const auto pooled = builder.load({.session = {.threads = 1}, .uses_arenas = false});
    for (const TensorMap& inputs : random_inputs(seed)) {
      const std::vector<Tensor> expected = builder.run_plainly(inputs);
      const std::vector<Tensor> actual = tuned->run(inputs);
      ASSERT_EQ(relative_error(plain->run(inputs), expected), 0) << seed;
      ASSERT_LT(relative_error(actual, expected), 1e-4) << seed;
      ASSERT_EQ(relative_error(pooled->run(inputs), actual), 0) << seed;
    }
  }
}

TEST_P(RandomGraphs, AnExactPlanIsThePeakOfItsRunAndABoundedOneIsNoLess) {
  unsigned exact_runs = 0;
  for (const unsigned seed : seeds()) {
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const auto program = builder.load(
        {.session = {.threads = 1, .optimize = seed % 5 != 0}, .uses_arenas = seed % 7 != 0});
    for (const TensorMap& inputs : random_inputs(seed)) {
      const MemoryUsage before = program->memory().usage();
      const MemoryPlan plan = program->plan(shapes_of(inputs));
      program->run(inputs);
      const uint64_t peak = program->memory().usage().peak_bytes;
      ASSERT_THAT(plan.unbounded_nodes, IsEmpty()) << seed;
      ASSERT_TRUE(plan.exact || seed % 2 == 1) << seed;
      ASSERT_LE(peak, std::max(before.peak_bytes, plan.total_bytes)) << seed;
      ASSERT_GE(plan.arena_bytes, plan.lower_bound_bytes) << seed;
      // The builder's own weights are outside the budget.
      if (plan.exact && plan.total_bytes > plan.loading_bytes) {
        const uint64_t planned = before.used_bytes + plan.total_bytes - plan.weights_bytes;
        ASSERT_EQ(peak, std::max(before.peak_bytes, planned)) << seed;
        exact_runs += peak > before.peak_bytes ? 1 : 0;
      }
    }
  }
  EXPECT_GT(exact_runs, seeds_in_a_case);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraphs, testing::Range(0U, 6U));

ModelBuilder pyramid(int64_t side) {
  ModelBuilder builder;
  ValueId x = builder.input({1, 32, side, side});
  for (const int64_t filters : {64, 128, 64, 32}) {
    const int64_t channels = filters == 128 || x == 0 ? filters / 2 : 2 * filters;
    x = builder.node("Relu", {builder.node("Conv", {x, builder.weight({filters, channels, 3, 3})},
                                           {{"pads", Integers{1, 1, 1, 1}}})});
  }
  builder.output(builder.node("GlobalMaxPool", {x}));
  return builder;
}

TEST_F(Plans, AnAllocatorThatWantsACallForEachTensorGetsNoArena) {
  const auto recorder = std::make_shared<RecordingAllocator>();
  const Registration registration = register_instance("recorder", recorder);
  const ModelBuilder builder = pyramid(16);
  EXPECT_EQ(builder.load()->plan(shapes_of(builder.inputs())).arena_bytes, 0);
}

TEST_F(Plans, LeanerEnginesAreTakenOnlyAsFarAsTheLimitNeeds) {
  const ModelBuilder builder = pyramid(32);
  const ShapeMap shapes{{"input0", {1, 32, 32, 32}}};
  const std::vector<Tensor> expected = builder.run_plainly();
  const MemoryPlan fastest = builder.load()->plan(shapes);
  EXPECT_THAT(fastest.lean_nodes, IsEmpty());
  EXPECT_THAT(builder.load({{.memory_limit = fastest.total_bytes}})->lean_nodes(), IsEmpty());

  const uint64_t leanest =
      builder.load({.preferred_engines = {"direct"}})->plan(shapes).total_bytes;
  for (const auto& [limit, count] : {std::pair(fastest.total_bytes - 1, 1), {leanest, 4}}) {
    const auto program = builder.load({{.memory_limit = limit}});
    EXPECT_EQ(program->lean_nodes().size(), count);
    EXPECT_LT(relative_error(program->run(builder.inputs()), expected), 3e-5);
    EXPECT_LE(program->memory().usage().peak_bytes, limit);
  }
}

TEST_F(Plans, ARunThatCannotFitIsRefusedBeforeItsFirstStepWithTheSizeThatWould) {
  struct Counter final : Observer {
    void before(const Node& /*node*/, Inputs /*inputs*/, const Tensor* /*residual*/) override {
      ++steps;
    }
    int steps = 0;
  } counter;
  ModelBuilder builder;
  const ValueId small = builder.node("Abs", {builder.node("Neg", {builder.input({1024})})});
  builder.output(builder.node("Expand", {small, builder.integers({256, 1024})}));
  const auto program = builder.load({{.memory_limit = mebibyte}});
  EXPECT_THAT([&] { program->run(builder.inputs(), {}, {.observer = &counter}); },
              fails_with(ErrorCode::out_of_memory, "does not fit in 1 MiB on cpu", "Expand2",
                         "--memory-limit 2MiB"));
  EXPECT_EQ(counter.steps, 0);
}

TEST_F(Plans, TheLargestBatchRunsAndOneMoreDoesNot) {
  const ModelBuilder builder = pyramid(8);
  const auto program = builder.load({{.threads = 1, .memory_limit = 6 * mebibyte}});
  const int64_t batch = program->max_batch({{"input0", {1, 32, 8, 8}}});
  std::mt19937 random(1);  // NOLINT(cert-*)
  EXPECT_GT(batch, 10);
  EXPECT_EQ(program->run({{"input0", random_tensor({batch, 32, 8, 8}, random)}})[0].shape()[0],
            batch);
  EXPECT_THROW(program->run({{"input0", random_tensor({batch + 1, 32, 8, 8}, random)}}),
               OutOfMemory);
}

TEST_F(Plans, APlanFollowsASmallInputThatDecidesAShape) {
  ModelBuilder builder;
  Tensor sizes(DataType::int64, {2});
  const ValueId wide = builder.node("Expand", {builder.input({1, 1}), builder.input(sizes)});
  builder.output(builder.node("ReduceSum", {builder.node("Exp", {wide})}));
  const auto program = builder.load();
  const float each = std::exp(builder.inputs().at("input0").values<float>()[0]);
  for (const int64_t side : {3, 40, 3, 7}) {
    std::ranges::fill(sizes.values<int64_t>(), side);
    EXPECT_NEAR(program->run(builder.inputs())[0].values<float>()[0] / each, side * side, 0.01);
  }
}

TEST_F(Plans, ABranchThatFailsAtTheLargestSizesStillCountsItsOtherResults) {
  ModelBuilder builder;
  Tensor flags(DataType::float32, {8});
  std::ranges::fill(flags.values<float>(), 0);
  flags.values<float>()[3] = 1;
  const ValueId places = builder.node("NonZero", {builder.input(flags)});
  const ValueId x = builder.input({1});
  const auto single = [&](std::span<const ValueId>) {
    return std::vector{builder.node("Squeeze", {places, builder.integers({1})}),
                       builder.node("Expand", {x, builder.integers({10'000})})};
  };
  const auto several = [&](std::span<const ValueId>) {
    return std::vector{builder.node("Squeeze", {places, builder.integers({0})}), x};
  };
  const ValueId is_single =
      builder.node("Equal", {builder.node("Size", {places}), builder.integers({1})});
  const std::vector<ValueId> results = builder.control(
      "If", {is_single},
      {builder.body("then_branch", 0, single), builder.body("else_branch", 0, several)}, 2);
  builder.output(builder.node("Tile", {results[1], builder.integers({100})}));
  const auto program = builder.load();
  const Tensor result = program->run(builder.inputs())[0];
  ASSERT_EQ(result.element_count(), 1'000'000);
  EXPECT_GE(program->plan(shapes_of(builder.inputs())).total_bytes, result.byte_count());
}

TEST_F(Plans, TheFileAloneGivesTheSessionsPlan) {
  const SessionOptions options{.threads = 2, .expected_shapes = {{"image", {3, 200, 300}}}};
  const MemoryPlan unloaded = plan_memory(bundled_model(), options);
  const Session session(bundled_model(), options);
  EXPECT_EQ(session.plan(options.expected_shapes).total_bytes, unloaded.total_bytes);
  EXPECT_NEAR(session.memory().used_bytes, unloaded.weights_bytes, 0.02 * unloaded.weights_bytes);
  EXPECT_FALSE(unloaded.exact);
  EXPECT_THAT([&] { session.plan(); }, fails_with(ErrorCode::invalid_argument, "'image'"));
  EXPECT_THAT([&] { max_batch(bundled_model(), options); },
              fails_with(ErrorCode::invalid_argument, "batch size is fixed"));
}

TEST_F(Plans, TrimmingAndClosingGiveTheArenasBack) {
  std::optional<Session> session(std::in_place, bundled_model());
  const auto held = [] { return device_info({}).held_bytes; };
  session->trim();
  const uint64_t loaded = held();
  session->run(bundled_inputs(1));
  EXPECT_GT(held(), loaded + mebibyte);
  session->trim();
  EXPECT_LE(held(), loaded + 64 * kibibyte);
  session.reset();
  EXPECT_EQ(held(), 0);
}

}  // namespace
}  // namespace tare::internal
