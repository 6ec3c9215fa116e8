#include <gtest/gtest.h>
#include <tare/compare.h>

TEST(VerifyPage, ComparesASessionWithItsCase) {
#include "verify/1.inc"
}
