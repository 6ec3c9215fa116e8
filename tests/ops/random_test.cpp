// The generator against its authors' known answers, and the arithmetic around it against libm.
#include <gtest/gtest.h>

#include <cmath>

#include "ops/random/philox.h"
#include "ops/random/portable_math.h"
#include "ops/signal/unit_circle.h"

namespace tare::internal {
namespace {

TEST(Philox, GivesTheKnownAnswersOfRandom123) {
  EXPECT_EQ(philox(0, {0, 0}), (RandomBits{0xE169C58D'6627E8D5, 0x9B00DBD8'BC57AC4C}));
  EXPECT_EQ(philox(0x299F31D0'A4093822, {0x85A308D3'243F6A88, 0x03707344'13198A2E}),
            (RandomBits{0x94FDCCEB'D16CFE09, 0x24126EA1'5001E420}));
}

TEST(PortableMath, IsWithinAFewBitsOfTheLibrary) {
  constexpr int64_t steps = 9973;
  for (int64_t step = 0; step <= steps; ++step) {
    const double share = static_cast<double>(step) / steps;
    const double power = std::exp(-40 * share);
    EXPECT_NEAR(portable_exp(-40 * share), power, power * 1e-14);
    EXPECT_NEAR(portable_log(power), std::log(power), 40 * share * 1e-15);
    const Complex point = on_unit_circle(step, steps);
    EXPECT_NEAR(point.real, std::cos(2 * std::numbers::pi * share), 2e-15);
    EXPECT_NEAR(point.imaginary, std::sin(2 * std::numbers::pi * share), 2e-15);
  }
}

}  // namespace
}  // namespace tare::internal
