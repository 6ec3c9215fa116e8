// The measure by which other tests compare answers must itself be able to fail.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

double error_between(const Floats& actual, const Floats& expected) {
  const auto as_outputs = [](const Floats& values) {
    Tensor tensor(DataType::float32, {std::ssize(values)});
    std::ranges::copy(values, tensor.values<float>().begin());
    return std::vector{tensor};
  };
  return relative_error(as_outputs(actual), as_outputs(expected));
}

TEST(RelativeError, NeitherAnInfinityNorAHugeValueHidesAnotherElement) {
  for (const float odd : {INFINITY, -INFINITY, NAN, 1e30F}) {
    EXPECT_EQ(error_between({odd, 1}, {odd, 1}), 0) << odd;
    EXPECT_EQ(error_between({odd, 2}, {odd, 1}), 0.5) << odd;
  }
}

TEST(RelativeError, AValueThatIsNotFiniteMustBeMatchedByTheSame) {
  for (const float odd : {INFINITY, NAN}) {
    EXPECT_EQ(error_between({odd}, {1}), INFINITY);
    EXPECT_EQ(error_between({1}, {odd}), INFINITY);
    EXPECT_EQ(error_between({-INFINITY}, {odd}), INFINITY);
  }
}

TEST(RelativeError, AnExpectedZeroIsJudgedByItsNeighbours) {
  EXPECT_EQ(error_between({1, 0, 0, 8}, {0, 0, 0, 8}), 0.125);
  EXPECT_GT(error_between({1e-20F}, {0}), 1);
}

}  // namespace
}  // namespace tare::internal
