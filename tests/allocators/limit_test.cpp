// A limit bounds what the allocator itself holds, and what fits in a plan fits in the allocator.
#include <list>

#include "allocators/system.h"
#include "core/base/byte_size.h"
#include "core/graph/ports.h"
#include "core/memory/buffer.h"
#include "core/memory/pool.h"
#include "core/memory/tracking.h"
#include "tests/support/bundled_model.h"
#include "tests/support/counting_allocator.h"
#include "tests/support/errors.h"
#include "tests/support/random_graph.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

constexpr int64_t floats_in_64_kib = 16384;

/// A counting allocator that wins for as long as this lives.
struct Counted {
  explicit Counted(const AllocatorTraits& traits = {})
      : allocator(std::make_shared<CountingAllocator>(traits)),
        registration(register_instance("counted", allocator)) {}

  CountingAllocator* operator->() const { return allocator.get(); }

  std::shared_ptr<CountingAllocator> allocator;
  Registration registration;
};

TEST(BlockPool, LendsABlockForItsPurposeAtDownToHalfItsSize) {
  const auto source = std::make_shared<CountingAllocator>();
  const auto pool = pooled(source);
  void* const block = Buffer(pool, {1000}).data();
  EXPECT_EQ(Buffer(pool, {500}).data(), block);
  EXPECT_NE(Buffer(pool, {499}).data(), block);
  EXPECT_NE(Buffer(pool, {.bytes = 1000, .purpose = Purpose::output}).data(), block);
  EXPECT_EQ(source->held_bytes, 2499);
}

TEST(BlockPool, RefusesRatherThanPassItsCeilingWithSlackAndThenLendsExactSizes) {
  const auto source = std::make_shared<CountingAllocator>();
  const auto pool = pooled(source, {.ceiling = [] { return 1000; }});
  const auto take_both = [&] {
    const Buffer first(pool, {400});
    const Buffer second(pool, {600});
  };
  Buffer(pool, {700}).data();
  EXPECT_THAT(take_both, fails_with(ErrorCode::out_of_memory, "gaps included"));
  take_both();
  EXPECT_EQ(source->peak_bytes, 1000);
}

TEST(BlockPool, GivesNothingBackToAnAllocatorWithACapacityUntilThatIsFull) {
  const auto source =
      std::make_shared<CountingAllocator>(AllocatorTraits{.capacity_bytes = 64 * mebibyte});
  const auto pool = pooled(source);
  for (uint64_t size = 1; size <= 10; ++size) {
    const Buffer weight(pool, {.bytes = size * mebibyte, .purpose = Purpose::weights});
  }
  EXPECT_EQ(source->held_bytes, 55 * mebibyte);
  const Buffer last(pool, {11 * mebibyte});
  EXPECT_EQ(source->held_bytes, 11 * mebibyte);
}

TEST(HeapPool, CountsThePagesThatScatteredBlocksKeep) {
  constexpr uint64_t ceiling = 4 * mebibyte;
  const auto pool = pooled(std::make_shared<Tracking>(std::make_shared<SystemAllocator>(), "it"),
                           {.ceiling = [] { return ceiling; }});
  std::list<Buffer> blocks;
  for (uint64_t bytes = 0; bytes < ceiling; bytes += 512) {
    blocks.emplace_back(pool, AllocationRequest{512});
  }
  blocks.remove_if([index = 0](const Buffer&) mutable { return index++ % 8 != 0; });
  const auto take_a_large_one = [&] { const Buffer large(pool, {3 * mebibyte}); };
  EXPECT_THAT(take_a_large_one, fails_with(ErrorCode::out_of_memory, "gaps included"));
  blocks.clear();
  take_a_large_one();
  EXPECT_EQ(pool->statistics().peak_bytes, ceiling);
}

TEST(HeldMemory, ARunThatSlackLeavesNoRoomForStartsAgainAndFits) {
  ModelBuilder builder;
  const ValueId wide = builder.node("Expand", {builder.input({1, 1}), builder.integers({1, 1000})});
  builder.output(builder.node(
      "Expand", {builder.node("ReduceMax", {wide}), builder.input(Tensor(DataType::int64, {1}))}));
  const Counted counted;
  const auto program = builder.load({{.memory_limit = 420'000}});
  for (const auto& [rows, length] : {std::pair(100, 1), {60, 100'000}, {100, 1}, {60, 40'000}}) {
    TensorMap inputs = rows_of_ones(rows);
    int64_t size = length;
    inputs["input1"] = Tensor(DataType::int64, {1}, &size);
    if (rows * 4000 + length * 4 > 420'000) {
      EXPECT_THROW(program->run(inputs), OutOfMemory);
    } else {
      EXPECT_THAT(program->run(inputs).front().values<float>(),
                  testing::AllOf(testing::SizeIs(length), testing::Each(1)));
    }
  }
  EXPECT_EQ(program->memory().refusals_with_slack(), 1);
  EXPECT_LE(counted->peak_bytes, 420'000);
}

/// By whether the allocator has pages.
class KeptOutputs : public testing::TestWithParam<bool> {
 protected:
  /// Runs batches that grow to 2 MiB inside the model, and keeps each output.
  void run_growing_batches(const Program& program) {
    for (int64_t rows = 1; rows <= 32; ++rows) {
      kept.push_back(program.run(rows_of_ones(rows)).front());
    }
  }
  static uint64_t held_bytes(const Program& program) {
    return program.memory().upstream_statistics().used_bytes;
  }
  static uint64_t peak_bytes(const Program& program) {
    return program.memory().upstream_statistics().peak_bytes;
  }

  const ModelBuilder builder = wide_inside(floats_in_64_kib);
  const Registration registration =
      GetParam() ? register_instance("pages", std::make_shared<SystemAllocator>())
                 : register_instance("blocks", std::make_shared<CountingAllocator>());
  std::vector<Tensor> kept;
};

TEST_P(KeptOutputs, DoNotTakeTheAllocatorPastTheBudget) {
  const auto program = builder.load({{.threads = 1, .memory_limit = 3 * mebibyte}});
  run_growing_batches(*program);
  EXPECT_LE(peak_bytes(*program), 3 * mebibyte);
  program->trim();
  EXPECT_LE(held_bytes(*program), 64 * kibibyte);
}

TEST_P(KeptOutputs, KeepNoPileOfOldArenasWhenThereIsNoLimit) {
  const auto program = builder.load({{.threads = 1}});
  run_growing_batches(*program);
  EXPECT_LE(peak_bytes(*program), 2 * program->memory().usage().peak_bytes + 16 * mebibyte);
}

TEST_P(KeptOutputs, HoldOnlyThemselvesOnceTheSessionHasClosed) {
  ModelBuilder two = wide_inside(floats_in_64_kib);
  two.output(two.model().graph.nodes.front().outputs.front());
  trim();
  const uint64_t before = device_info({}).held_bytes;
  kept = two.load({{.memory_limit = 8 * mebibyte}})->run(rows_of_ones(32));
  const uint64_t with_both = device_info({}).held_bytes;
  kept.pop_back();
  EXPECT_GE(with_both, before + 2 * mebibyte);
  EXPECT_LE(device_info({}).held_bytes, with_both - 2 * mebibyte + 8 * kibibyte);
}

INSTANTIATE_TEST_SUITE_P(Pages, KeptOutputs, testing::Bool());

TEST(HeldMemory, EachBlockIsAskedForWithItsPurposeAndAWarmRunAsksForNone) {
  const TensorMap inputs = bundled_inputs(0);
  const Counted counted;
  const Session session(bundled_model(), {.threads = 1});
  const uint64_t weights = session.memory().used_bytes;
  EXPECT_EQ(counted->held_bytes, weights);
  {
    const TensorMap outputs = session.run(inputs);
    EXPECT_EQ(counted->held_for(Purpose::weights), weights);
    EXPECT_GE(counted->held_for(Purpose::arena) + counted->held_for(Purpose::output),
              session.memory().peak_bytes - weights - inputs.at("image").byte_count());
    EXPECT_GT(counted->held_for(Purpose::arena), counted->held_for(Purpose::output));
    EXPECT_EQ(counted->blocks.at(outputs.at("boxes").data()).purpose, Purpose::output);
    for (const auto& [name, tensor] : outputs) {
      EXPECT_LE(counted->blocks.at(tensor.data()).bytes, 2 * tensor.byte_count()) << name;
    }
  }
  session.run(inputs);  // It has more blocks to choose from than the first, and may need another.
  const uint64_t calls = counted->calls;
  session.run(inputs);
  session.run(inputs);
  EXPECT_EQ(counted->calls, calls);
}

TEST(HeldMemory, PicturesThatComeAgainAskForNothingMore) {
  const std::array pictures{bundled_inputs(0), bundled_inputs(1), bundled_inputs(2)};
  const Counted counted;
  const Session session(bundled_model(), {.threads = 1, .memory_limit = 64 * mebibyte});
  const auto calls_after_a_round = [&] {
    for (const TensorMap& inputs : pictures) {
      session.run(inputs);
    }
    return counted->calls;
  };
  const uint64_t warm = calls_after_a_round();
  EXPECT_EQ(calls_after_a_round(), warm);
}

TEST(HeldMemory, AModelWhoseDataDecidesSizesRunsInItsMeasuredPeak) {
  const TensorMap inputs = bundled_inputs(0);
  const auto peak_under = [&](std::optional<uint64_t> limit) {
    const Counted counted;
    const Session session(bundled_model(), {.threads = 1, .memory_limit = limit});
    session.run(inputs);
    return std::pair(session.memory().peak_bytes, counted->peak_bytes);
  };
  const uint64_t measured = peak_under({}).first;
  EXPECT_LE(peak_under(measured).second, measured);
}

TEST(HeldMemory, SessionsThatShareAnAllocatorEachKeepToTheirOwnBudget) {
  const ModelBuilder builder = wide_inside(floats_in_64_kib);
  const Counted counted;
  const auto small = builder.load({{.memory_limit = mebibyte}});
  const auto large = builder.load({{.memory_limit = 64 * mebibyte}});
  large->run(rows_of_ones(20));
  const uint64_t others = counted->held_bytes;
  for (int64_t rows = 1; rows < 16; ++rows) {
    small->run(rows_of_ones(rows));
  }
  EXPECT_LE(counted->peak_bytes, others + mebibyte);
  const uint64_t calls = counted->calls;
  large->run(rows_of_ones(20));
  EXPECT_EQ(counted->calls, calls);
}

TEST(HeldMemory, OneSessionsCacheMakesWayForAnotherWhenTheAllocatorIsFull) {
  const ModelBuilder builder = wide_inside(floats_in_64_kib);
  const Counted counted({.capacity_bytes = mebibyte});
  const auto first = builder.load({{.memory_limit = mebibyte}});
  const auto second = builder.load({{.memory_limit = mebibyte}});
  first->run(rows_of_ones(15));
  EXPECT_EQ(second->run(rows_of_ones(15)).front().element_count(), 15);
}

/// Each case takes a range of seeds.
class RandomLimits : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr unsigned seeds_in_a_case = 20;
  static unsigned seed_at(unsigned index) { return GetParam() * seeds_in_a_case + index; }

  /// The largest plan's total, and the most bytes that were alive at once.
  static std::pair<uint64_t, uint64_t> needs_of(const ModelBuilder& builder,
                                                const std::vector<TensorMap>& requests) {
    const Counted counted;
    const auto program = builder.load({{.threads = 1}});
    uint64_t total = 0;
    for (const TensorMap& inputs : requests) {
      total = std::max(total, program->plan(shapes_of(inputs)).total_bytes);
      program->run(inputs);
    }
    return {total, program->memory().usage().peak_bytes};
  }
};

TEST_P(RandomLimits, APlansTotalIsEnoughAsABudgetOrACapacityAndNoMoreIsHeld) {
  for (unsigned index = 0; index < seeds_in_a_case; ++index) {
    const unsigned seed = seed_at(index);
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const std::vector<TensorMap> requests = random_inputs(seed);
    const auto [total, peak] = needs_of(builder, requests);
    const bool has_budget = seed % 3 == 0;
    const Counted counted({.per_tensor = seed % 5 == 0, .capacity_bytes = has_budget ? 0 : total});
    // Unannounced, and tighter than the plan: no room at all for what is not alive.
    counted->most_bytes = seed % 3 == 1 ? peak : counted->most_bytes;
    const auto program = builder.load(
        {{.threads = 1, .memory_limit = has_budget ? std::optional(total) : std::nullopt}});
    for (const int request : {0, 1, 2, 1, 0, 3, 2}) {
      ASSERT_NO_THROW(program->run(requests[request])) << seed;
    }
    ASSERT_LE(counted->peak_bytes, total) << seed;
  }
}

TEST_P(RandomLimits, KeptOutputsFillTheBudgetAndNeverPassIt) {
  int refusals = 0;
  for (unsigned index = 0; index < seeds_in_a_case; ++index) {
    const unsigned seed = seed_at(index);
    const ModelBuilder builder = random_graph(seed, seed % 2 == 1);
    const std::vector<TensorMap> requests = random_inputs(seed);
    const uint64_t total = needs_of(builder, requests).first;
    const Counted counted;
    const auto program = builder.load({{.threads = 1, .memory_limit = total}});
    std::vector<std::vector<Tensor>> kept;
    for (const int request : {2, 1, 0, 1, 2, 3, 2}) {
      try {
        kept.push_back(program->run(requests[request]));
      } catch (const OutOfMemory&) {
        ++refusals;
        kept.clear();
        ASSERT_NO_THROW(program->run(requests[request])) << seed;
      }
    }
    ASSERT_LE(counted->peak_bytes, total) << seed;
  }
  EXPECT_GT(refusals, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLimits, testing::Range(0U, 3U));

}  // namespace
}  // namespace tare::internal
