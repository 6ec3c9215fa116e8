// The promises of the public Session.
#include "tare/session.h"

#include <algorithm>

#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

TEST(Session, DescribesItsInputsAndOutputs) {
  const Session session(bundled_model());
  ASSERT_EQ(session.inputs().size(), 1);
  EXPECT_EQ(describe(session.inputs()[0]), "float32 [3, height, width]");
  ASSERT_EQ(session.outputs().size(), 4);
  EXPECT_EQ(session.outputs()[1].name, "labels");
  EXPECT_EQ(session.outputs()[1].type, DataType::int64);
}

TEST(Session, RefusesBadInputsWithWhatWasExpected) {
  const Session session(bundled_model());
  const auto run = [&](const TensorMap& inputs) { return [&, inputs] { session.run(inputs); }; };
  const Tensor image(DataType::float32, {3, 8, 8});
  constexpr ErrorCode code = ErrorCode::invalid_argument;
  EXPECT_THAT(run({}), fails_with(code, "'image' is missing"));
  EXPECT_THAT(run({{"image", image}, {"other", image}}),
              fails_with(code, "'other'", "takes: image"));
  EXPECT_THAT(run({{"image", Tensor(DataType::int64, {3, 8, 8})}}),
              fails_with(code, "expected float32", "got int64"));
  EXPECT_THAT(run({{"image", Tensor(DataType::float32, {3, 8, 8}, nullptr)}}),
              fails_with(code, "host memory"));
  EXPECT_THAT([] { return Session(bundled_model(), {.expected_shapes = {{"image", {8, 8}}}}); },
              fails_with(code, "[8, 8]"));
}

TEST(Session, ARunThatPassesTheBudgetFailsCleanlyAndTheNextWorks) {
  constexpr uint64_t budget = 16 << 20U;
  const Session session(bundled_model(), {.memory_limit = budget});
  const uint64_t weights = session.memory().used_bytes;
  Tensor large(DataType::float32, {3, 1100, 1100});
  std::ranges::fill(large.values<float>(), 0);
  try {
    session.run({{"image", large}});
    ADD_FAILURE() << "the run fitted";
  } catch (const OutOfMemory& error) {
    EXPECT_EQ(error.allowed_bytes(), budget);
    EXPECT_GT(error.used_bytes() + error.requested_bytes(), budget);
  }
  EXPECT_EQ(session.memory().used_bytes, weights);
  EXPECT_EQ(session.run(bundled_inputs(0)).at("labels").shape(), Shape{3});
  EXPECT_LE(session.memory().peak_bytes, budget);
}

TEST(Session, OutputsOutliveIt) {
  const TensorMap outputs = Session(bundled_model()).run(bundled_inputs(0));
  EXPECT_GT(outputs.at("scores").values<float>()[0], 0.9F);
}

TEST(Session, NeverWritesToAnInputAndGivesEachOutputItsOwnBytes) {
  ModelBuilder builder;
  const ValueId x = builder.input({8});
  const ValueId result = builder.node("Neg", {builder.node("Flatten", {x})});
  for (const ValueId output :
       {result, result, builder.node("Identity", {builder.input({8})}), builder.weight({8})}) {
    builder.output(output);
  }
  const auto program = builder.load();
  const std::vector<Tensor> first = program->run(builder.inputs());
  for (Tensor& output : program->run(builder.inputs())) {
    EXPECT_EQ(output.owner().use_count(), 1);
    std::ranges::fill(output.values<float>(), 9);
  }
  EXPECT_EQ(relative_error(program->run(builder.inputs()), first), 0);
}

TEST(Session, WorksInPlaceOnlyOnBytesThatNoViewStillNeeds) {
  ModelBuilder builder;
  const ValueId original = builder.node("Abs", {builder.input({4, 1})});
  const ValueId view = builder.node("Flatten", {original});
  builder.output(builder.node("Add", {builder.node("Neg", {original}), view}));
  EXPECT_THAT(builder.run().front().values<float>(), testing::Each(0));
}

TEST(Session, HoldsOneRawWeightAtATimeWhileItLoads) {
  ModelBuilder builder;
  ValueId x = builder.input({1, 256});
  for (int layer = 0; layer < 8; ++layer) {
    x = builder.node("MatMul", {x, builder.weight({256, 256})});
  }
  builder.output(x);
  constexpr uint64_t one = sizeof(float) * 256 * 256;
  const MemoryUsage memory = builder.load()->memory().usage();
  EXPECT_EQ(memory.used_bytes, 8 * one);
  EXPECT_EQ(memory.peak_bytes, 9 * one);
}

}  // namespace
}  // namespace tare::internal
