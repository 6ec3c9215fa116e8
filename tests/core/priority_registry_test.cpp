#include "core/base/priority_registry.h"

#include "tests/support/errors.h"

namespace tare::internal {
namespace {

class Registry : public testing::Test, public PriorityRegistry<int, bool> {
 protected:
  Registry() : PriorityRegistry("tool", ErrorCode::unsupported) {}

  static Refusal unless_allowed(bool allowed) { return allowed ? Refusal() : "not allowed"; }
};

TEST_F(Registry, TheHighestPriorityWinsInEveryOrderOfRegistration) {
  std::array priorities{1, 2, 3};
  for (bool more = true; more; more = std::ranges::next_permutation(priorities).found) {
    std::vector<Registration> registrations;
    registrations.reserve(priorities.size());
    for (const int priority : priorities) {
      registrations.push_back(add({std::to_string(priority), priority}));
    }
    EXPECT_EQ(select(true)->name, "3");
  }
}

TEST_F(Registry, RemovingTheWinnerBringsBackTheRunnerUp) {
  const Registration low = add({"low", 0});
  Registration high = add({"high", 1});
  high.reset();
  EXPECT_EQ(select(true)->name, "low");
}

TEST_F(Registry, AnEntryThatCannotServeLosesAndSaysWhy) {
  const Registration low = add({"low", 0});
  const Registration high = add({"high", 1, 0, unless_allowed});
  EXPECT_EQ(select(false)->name, "low");
  EXPECT_EQ(explain(false)[0].reason, "not allowed");
  EXPECT_EQ(explain(true)[1].reason, "high has a higher priority");
  EXPECT_THAT([&] { select(false, "high"); }, fails_with(ErrorCode::unsupported, "not allowed"));
}

TEST_F(Registry, ATieBetweenTheLeadersIsAnErrorThatANameSettles) {
  const Registration first = add({"first", 5});
  const Registration second = add({"second", 5, 0, unless_allowed});
  EXPECT_THAT([&] { select(true); },
              fails_with(ErrorCode::invalid_argument, "'first'", "'second'"));
  EXPECT_EQ(select(true, "second")->name, "second");
  EXPECT_EQ(select(false)->name, "first");
}

TEST_F(Registry, ARepeatedNameIsAnErrorOnSelection) {
  const Registration first = add({"twin", 1});
  const Registration second = add({"twin", 2});
  EXPECT_THAT([&] { select(true); }, fails_with(ErrorCode::invalid_argument, "'twin'", "2 and 1"));
}

}  // namespace
}  // namespace tare::internal
