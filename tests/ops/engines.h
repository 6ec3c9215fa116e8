// A fixture that holds a tuned engine to the plain one, on every SIMD target.
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>

#include "tests/support/model_builder.h"

namespace tare::internal {

class Engines : public testing::TestWithParam<int64_t> {
 public:
  static void expect_plain_answer(const ModelBuilder& builder, const std::string& engine,
                                  double tolerance = 3e-6) {
    const std::vector<Tensor> expected = builder.run_plainly();
    for (const int threads : {1, 3}) {
      const auto program = builder.load({{.threads = threads}, {engine}});
      const auto uses_engine = [&](const Node& node) {
        return node.engine && node.engine->name == engine;
      };
      ASSERT_TRUE(std::ranges::any_of(program->model().graph.nodes, uses_engine));
      EXPECT_LT(relative_error(program->run(builder.inputs()), expected), tolerance)
          << threads << " threads";
    }
  }

  /// The same values, laid out channels-last.
  static ValueId channels_last(ModelBuilder& builder, const Shape& shape) {
    const Shape taps = shape.rank() == 4 ? Shape{shape[1], 1, 1, 1} : Shape{shape[1], 1, 1};
    const ValueId ones =
        builder.node("Expand", {builder.scalar(1), builder.integers({taps.begin(), taps.end()})});
    return builder.node("Conv", {builder.input(shape), ones},
                        {{"group", shape[1]}, {"kernel_shape", Integers(shape.rank() - 2, 1)}});
  }

  /// Calls `check` with a new builder and an input in each layout.
  static void in_both_layouts(const Shape& shape, FunctionRef<void(ModelBuilder&, ValueId)> check) {
    for (const bool is_last : {false, true}) {
      SCOPED_TRACE(shape.to_string() + (is_last ? ", channels last" : ""));
      ModelBuilder builder;
      check(builder, is_last ? channels_last(builder, shape) : builder.input(shape));
    }
  }

 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace tare::internal
