// Shapes, 16-bit floats, and walks by strides.
#include "tare/tensor.h"

#include <rapidcheck.h>

#include <cmath>

#include "core/tensor/half.h"
#include "core/tensor/strided_walk.h"
#include "tests/support/errors.h"

namespace tare::internal {
namespace {

TEST(Tensor, RefusesShapesThatCannotExist) {
  const auto make = [](const Shape& shape) {
    return [shape] { return Tensor(DataType::float32, shape); };
  };
  EXPECT_THAT(make({2, -1}), fails_with(ErrorCode::invalid_argument, "negative"));
  EXPECT_THAT(make({int64_t{1} << 40U, 0, int64_t{1} << 40U}),
              fails_with(ErrorCode::invalid_argument, "too many"));
  EXPECT_THAT(make({int64_t{1} << 56U}), fails_with(ErrorCode::out_of_memory, "no room"));
}

TEST(Tensor, GivesItsElementsOnlyAsTheirOwnType) {
  const Tensor tensor(DataType::int64, {2, 3});
  EXPECT_EQ(tensor.values<int64_t>().size(), 6);
  EXPECT_THAT([&] { tensor.values<float>(); },
              fails_with(ErrorCode::invalid_argument, "float32", "int64"));
}

TEST(Float16, EveryValueSurvivesFloatAndTiesRoundToEven) {
  const auto value_of = [](int bits) {
    return static_cast<float>(std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
  };
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const int exponent = bits / 1024;
    ASSERT_EQ(value_of(bits),
              std::ldexp(bits % 1024 + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25));
    ASSERT_EQ(Float16(value_of(bits)).bits, bits);
    ASSERT_EQ(Float16((value_of(bits) + value_of(bits + 1)) / 2).bits, bits + bits % 2);
  }
  EXPECT_EQ(static_cast<float>(Float16(-65520.0F)), -INFINITY);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(NAN))));
}

TEST(StridedWalk, PairsTheSameElementsAsNestedLoops) {
  EXPECT_TRUE(rc::check([] {
    const auto between = [](int64_t low, int64_t high) {
      return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
    };
    Shape shape;
    Shape source;
    for (int64_t rank = between(0, 5); rank > 0; --rank) {
      shape.push_back(between(1, 4));
      source.push_back(between(0, 1) == 0 ? 1 : shape[shape.rank() - 1]);
    }
    const Strides strides = broadcast_strides(source, Layout::row_major, shape.rank());
    const int64_t begin = between(0, shape.element_count() - 1);
    const int64_t end = between(begin, shape.element_count());
    int64_t next = begin;
    StridedWalk<2>(shape, {strides_of(shape), strides})
        .for_each_element(begin, end, [&](const auto& at) {
          int64_t expected = 0;
          for (int axis = 0; axis < shape.rank(); ++axis) {
            expected += next / strides_of(shape)[axis] % shape[axis] * strides[axis];
          }
          RC_ASSERT(at == (std::array{next, expected}));
          ++next;
        });
    RC_ASSERT(next == end);
  }));
}

}  // namespace
}  // namespace tare::internal
