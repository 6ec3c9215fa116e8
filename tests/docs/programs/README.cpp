#include <gtest/gtest.h>
#include <tare/session.h>

#include <algorithm>

TEST(Readme, RunsAModel) {
  tare::Tensor image(tare::DataType::float32, {1, 3, 224, 224});
  std::ranges::fill(image.values<float>(), 0.5F);
#include "README/1.inc"
  EXPECT_FLOAT_EQ(outputs.at("scores").values<float>()[0], 0.5F);
}
