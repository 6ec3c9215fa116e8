// What a pattern matches, and what it does not.
#include "core/passes/pattern.h"

#include <gtest/gtest.h>

#include "core/device/host_memory.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

class Patterns : public testing::Test, public ModelBuilder {
 protected:
  bool matches(const Pattern& pattern, ValueId value) {
    const GraphEditor editor(model().graph);
    return Match(model(), editor, memory_).extend(pattern, value);
  }

  const Pattern x_ = Pattern::any("x");
  const Pattern y_ = Pattern::any("y");
  const ValueId a_ = input({2});
  const ValueId b_ = input({2});

 private:
  TensorFactory memory_{host_memory({}, {}).allocator, Purpose::weights};
};

TEST_F(Patterns, OnlyOperatorsThatCommuteMatchInEitherOrder) {
  EXPECT_TRUE(matches(x_ * Pattern::number(2), node("Mul", {scalar(2), a_})));
  EXPECT_FALSE(matches(x_ - Pattern::number(2), node("Sub", {scalar(2), a_})));
}

TEST_F(Patterns, ANameIsOneValueOrEqualConstants) {
  EXPECT_TRUE(matches(x_ + x_, node("Add", {a_, a_})));
  EXPECT_FALSE(matches(x_ + x_, node("Add", {a_, b_})));
  EXPECT_TRUE(matches(x_ + x_, node("Add", {scalar(1), scalar(1)})));
  EXPECT_FALSE(matches(x_ + x_, node("Add", {scalar(1), scalar(2)})));
}

TEST_F(Patterns, AFormThatFailsLeavesNoNameBehind) {
  const Pattern forms = Pattern::either({x_ - Pattern::number(1), y_ - x_});
  EXPECT_TRUE(matches(forms, node("Sub", {a_, b_})));
}

TEST_F(Patterns, ASharedPartIsFollowedOnce) {
  Pattern pattern = x_;
  ValueId value = a_;
  for (int level = 0; level < 64; ++level) {
    pattern = pattern * pattern;
    value = node("Mul", {value, value});
  }
  EXPECT_TRUE(matches(pattern, value));
}

TEST_F(Patterns, EveryAttributeMustBeAccountedFor) {
  const Pattern softmax = Pattern::op("Softmax", {x_});
  const ValueId bare = node("Softmax", {a_});
  const ValueId along = node("Softmax", {a_}, {{"axis", 0}});
  EXPECT_FALSE(matches(softmax, along));
  EXPECT_TRUE(matches(softmax.ignoring({"axis"}), along));
  EXPECT_TRUE(matches(softmax.with("axis", 0), along));
  EXPECT_FALSE(matches(softmax.with("axis", 0), bare));
  EXPECT_TRUE(matches(softmax.with_default("axis", -1), bare));
  EXPECT_FALSE(matches(softmax.with_default("axis", -1), along));
}

TEST_F(Patterns, EveryInputMustBeAccountedFor) {
  const ValueId clipped = node("Clip", {a_, no_value, scalar(6)});
  EXPECT_FALSE(matches(Pattern::op("Clip", {x_}), clipped));
  EXPECT_TRUE(matches(Pattern::op("Clip", {x_}).and_more(), clipped));
  EXPECT_TRUE(matches(Pattern::op("Clip", {x_, Pattern::absent(), y_}), clipped));
}

TEST_F(Patterns, AxesMayBeAnAttributeOrAnInput) {
  const Pattern squeezed = Pattern::op("Squeeze", {x_}).with_list("axes", {1});
  EXPECT_TRUE(matches(squeezed, node("Squeeze", {a_, integers({1})})));
  EXPECT_TRUE(matches(squeezed, node("Squeeze", {a_}, {{"axes", Integers{1}}})));
  EXPECT_FALSE(matches(squeezed, node("Squeeze", {a_, integers({0})})));
  EXPECT_FALSE(matches(squeezed, node("Squeeze", {a_})));
}

TEST_F(Patterns, AListMayBeFoldedInPartOrWhole) {
  const Pattern sizes = Pattern::list({Pattern::number(3), x_, x_});
  const auto after_three = [&](int64_t axis) {
    const ValueId item = node("Unsqueeze", {a_, integers({axis})});
    return node("Concat", {integers({3}), item, item}, {{"axis", 0}});
  };
  EXPECT_TRUE(matches(sizes, after_three(0)));
  EXPECT_FALSE(matches(sizes, after_three(1)));
  EXPECT_TRUE(matches(sizes, integers({3, 5, 5})));
  EXPECT_FALSE(matches(sizes, integers({3, 5, 6})));
  EXPECT_FALSE(matches(sizes, integers({3, 5})));
  EXPECT_FALSE(matches(sizes, integers({3, 5, 5, 5})));
}

TEST_F(Patterns, IntegersMatchExactly) {
  EXPECT_FALSE(matches(Pattern::list({Pattern::number(1e9)}), integers({1'000'000'001})));
}

TEST_F(Patterns, ABodyIsMatchedAndMayReachOutside) {
  const ValueId outer = node("Neg", {a_});
  const Graph trip = body("body", 3, [&](std::span<const ValueId> given) {
    return std::vector{given[1], node("Sub", {given[2], outer})};
  });
  const ValueId result = control("Loop", {integers({2}), no_value, b_}, {trip}, 1)[0];
  const Pattern loop = Pattern::op("Loop", {}).and_more();
  const auto giving = [&](const Pattern& next) {
    return loop.with_body("body", {"trip", "on", "y"}, {Pattern::any("on"), next});
  };
  EXPECT_TRUE(matches(giving(y_ - Pattern::op("Neg", {x_})), result));
  EXPECT_FALSE(matches(giving(x_ - y_), result));
  EXPECT_FALSE(matches(loop, result));
}

TEST_F(Patterns, ANodeThatAUserRunsNeverMatches) {
  const ValueId sum = node("Add", {a_, b_});
  model().graph.nodes.back().is_overridden = true;
  EXPECT_FALSE(matches(x_ + y_, sum));
}

}  // namespace
}  // namespace tare::internal
