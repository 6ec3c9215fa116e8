// What lowering leaves for a run to do, and when a stage is used again.
#include "allocators/system.h"
#include "core/base/byte_size.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

using testing::ElementsAre;

class Stages : public testing::Test, public ModelBuilder {
 protected:
  struct Seen final : Observer {
    explicit Seen(Watch wanted) : watched(wanted) {}

    Watch watch() const override { return watched; }
    void after(const Node& node, std::span<const Tensor> outputs) override {
      operators.push_back(node.op);
      addresses.push_back(outputs[0].data());
    }

    Watch watched;
    std::vector<std::string> operators;
    std::vector<const void*> addresses;
  };

  Seen observe(const Program& program, Watch watch = Watch::launches) const {
    Seen seen(watch);
    program.run(inputs(), {}, {.observer = &seen});
    return seen;
  }

  static TensorMap ones(const Shape& shape) {
    Tensor tensor(DataType::float32, shape);
    std::ranges::fill(tensor.values<float>(), 1);
    return {{"input0", tensor}};
  }

  static Stage lower_at(const Program& program, size_t first, const RunValues& values) {
    ThreadPool threads(1);
    return lower(program.executable(), *program.executable().schedule, first, values, threads, {});
  }

 private:
  /// Under AddressSanitizer, the one that is built in allows no arena.
  Registration pooled_ = register_instance("pooled", std::make_shared<SystemAllocator>(), 20);
};

TEST_F(Stages, ShapeArithmeticViewsAndNoOpsLaunchNothing) {
  const ValueId x = node("Exp", {input({4, 100})});
  const ValueId rows = node("Gather", {node("Shape", {x}), integers({0})});
  const ValueId whole = node("Slice", {x, integers({0}), rows});
  const ValueId sizes = node("Concat", {rows, integers({10, 10})}, {{"axis", 0}});
  output(node("Neg", {node("Reshape", {whole, sizes})}));
  const auto program = load();
  EXPECT_THAT(observe(*program).operators, ElementsAre("Exp", "Neg"));
  EXPECT_THAT(observe(*program, Watch::every_node).operators,
              ElementsAre("Exp", "Shape", "Gather", "Slice", "Concat", "Reshape", "Neg"));
}

TEST_F(Stages, AShapeIsLoweredOnceUntilTheSessionIsTrimmed) {
  output(node("Exp", {input({1})}));
  const auto program = load();
  for (int round = 0; round < 2; ++round) {
    for (int64_t size = 1; size <= 120; ++size) {
      EXPECT_EQ(program->run(ones({size}))[0].shape(), Shape{size});
    }
  }
  EXPECT_EQ(program->stage_statistics().lowered, 120);
  program->trim();
  EXPECT_EQ(program->stage_statistics().held_bytes, 0);
}

TEST_F(Stages, WarmRunsUseTheSameAddresses) {
  const ValueId x = node("Exp", {input({300, 300})});
  output(node("ReduceSum", {node("MatMul", {x, node("Transpose", {x})})}));
  const auto program = load();
  program->run(inputs());
  EXPECT_EQ(observe(*program).addresses, observe(*program).addresses);
}

TEST_F(Stages, ASmallLaterStageIsNotTakenForALargeOne) {
  const ValueId places = node("Cast", {node("NonZero", {input({1})})}, {{"to", 1}});
  output(node("ReduceSum", {places}));
  const auto program = load();
  const std::vector<Step>& steps = program->executable().schedule->steps;
  const StageCache::Site site{&steps[1], Watch::nothing};
  StageCache cache(mebibyte);
  RunValues values(program->executable());
  for (const auto& [count, arena_bytes] : {std::pair(4, 0), {1'000'000, 4'000'000}}) {
    values.set(steps[0].node().outputs[0], placeholder(DataType::int64, {1, count}));
    EXPECT_EQ(cache.find(site, values), nullptr);
    cache.insert(site, std::make_shared<const Stage>(lower_at(*program, 1, values)));
    ASSERT_NE(cache.find(site, values), nullptr);
    EXPECT_NEAR(cache.find(site, values)->arena_bytes, arena_bytes, 0.01 * arena_bytes);
  }
}

TEST_F(Stages, TheCacheDropsWhatHasLainUnusedForLongest) {
  const ValueId x = input({1});
  output(node("Exp", {x}));
  const auto program = load();
  const StageCache::Site site{program->executable().schedule->steps.data(), Watch::nothing};
  RunValues values(program->executable());
  const auto at_size = [&](int64_t size) -> const RunValues& {
    values.set(x, placeholder(DataType::float32, {size}));
    return values;
  };
  const uint64_t room = 2 * lower_at(*program, 0, at_size(1)).footprint_bytes();
  StageCache cache(room);
  for (const int64_t size : {1, 2, 1, 3}) {
    if (!cache.find(site, at_size(size))) {
      cache.insert(site, std::make_shared<const Stage>(lower_at(*program, 0, values)));
    }
  }
  EXPECT_EQ(cache.statistics().held_bytes, room);
  EXPECT_NE(cache.find(site, at_size(1)), nullptr);
  EXPECT_EQ(cache.find(site, at_size(2)), nullptr);
}

TEST_F(Stages, AStageThatAnErrorCutShortIsNotTakenForOtherShapes) {
  const ValueId x = node("Exp", {input({100})});
  output(node("Add", {x, input({100})}));
  const auto program = load();
  TensorMap mismatched = inputs();
  mismatched["input1"] = ones({7}).at("input0");
  EXPECT_THAT([&] { program->run(mismatched); },
              fails_with(ErrorCode::invalid_argument, "Add1", "do not broadcast"));
  const uint64_t lowered = program->stage_statistics().lowered;
  EXPECT_EQ(relative_error(program->run(inputs()), run()), 0);
  EXPECT_EQ(program->stage_statistics().lowered, lowered + 1);
  EXPECT_EQ(program->memory().usage().peak_bytes,
            program->plan({{"input0", {100}}, {"input1", {100}}}).total_bytes);
}

TEST_F(Stages, ALoopWhoseShapesStayIsLoweredForItsFirstTripsOnly) {
  const Graph each_trip = body("body", 3, [&](std::span<const ValueId> given) {
    const ValueId trip = node("Cast", {given[0]}, {{"to", 1}});
    return std::vector{given[1], node("Add", {given[2], trip})};
  });
  output(control("Loop", {integers({1000}), no_value, input({3})}, {each_trip}, 1)[0]);
  const auto program = load();
  EXPECT_NEAR(program->run(inputs())[0].values<float>()[0], 999 * 1000 / 2.0, 2);
  EXPECT_LE(program->stage_statistics().lowered, 3);
}

}  // namespace
}  // namespace tare::internal
