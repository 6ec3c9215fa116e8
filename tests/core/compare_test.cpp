// The public comparison.
#include "tare/compare.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"

namespace tare {
namespace {

using internal::fails_with;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

template <typename T = float>
Tensor tensor_of(const Shape& shape, const std::vector<T>& values) {
  Tensor tensor(data_type_of<T>, shape);
  std::ranges::copy(values, tensor.values<T>().begin());
  return tensor;
}

bool passes(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance = {}) {
  return compare({{"y", actual}}, {{"y", expected}}, {tolerance}).passed;
}

struct Row {
  float left;
  float score;
  int64_t label;
  float side = 10;
};

/// Each row's one keypoint is its left edge.
TensorMap detections(const std::vector<Row>& rows,
                     const std::array<const char*, 3>& names = {"boxes", "scores", "labels"}) {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<int64_t> labels;
  std::vector<float> points;
  for (const auto& [left, score, label, side] : rows) {
    boxes.insert(boxes.end(), {left, 100, left + side, 100 + side});
    points.insert(points.end(), {left, 100});
    scores.push_back(score);
    labels.push_back(label);
  }
  const int64_t count = std::ssize(rows);
  return {{names[0], tensor_of({count, 4}, boxes)},
          {names[1], tensor_of({count}, scores)},
          {names[2], tensor_of<int64_t>({count}, labels)},
          {"points", tensor_of({count, 1, 2}, points)}};
}

TEST(Compare, AnExportIsTestedInThreeLines) {
  const Session session(internal::bundled_model());
  const Comparison result = compare(session, internal::bundled_model() / "test_data_set_0");
  EXPECT_TRUE(result.passed) << result.message;
}

TEST(Compare, TheWorstErrorIsTheOneFurthestPastItsTolerance) {
  const Comparison result = compare({{"y", tensor_of({2, 2}, {1010, 2, 3.5, 4})}},
                                    {{"y", tensor_of({2, 2}, {1000, 2, 3, 4})}}, {{1e-3, 0.0}});
  EXPECT_FALSE(result.passed);
  EXPECT_EQ(result.outputs[0].failed_count, 2);
  EXPECT_EQ(result.outputs[0].worst_error, 0.5);
  EXPECT_THAT(result.outputs[0].worst_index, ElementsAre(1, 0));
}

TEST(Compare, NoToleranceForgivesANanAShapeATypeOrAnInteger) {
  constexpr Tolerance huge{1e30, 1e30};
  const Tensor ones = tensor_of({2}, {1, 1});
  EXPECT_FALSE(passes(tensor_of({2}, {1, NAN}), ones, huge));
  EXPECT_FALSE(passes(ones, tensor_of({2}, {1, NAN}), huge));
  EXPECT_FALSE(passes(ones, tensor_of({2}, {1, INFINITY}), huge));
  EXPECT_FALSE(passes(tensor_of({1, 2}, {1, 1}), ones, huge));
  EXPECT_FALSE(passes(tensor_of<double>({2}, {1, 1}), ones, huge));
  constexpr int64_t large = int64_t{1} << 60U;
  EXPECT_FALSE(passes(tensor_of<int64_t>({}, {large}), tensor_of<int64_t>({}, {large + 1}), huge));
  const Tensor special = tensor_of({2}, {-INFINITY, NAN});
  EXPECT_TRUE(passes(special, special, {0.0, 0.0}));
}

TEST(Compare, TheDefaultToleranceFollowsTheSizeOfTheOutputButNotItsOutliers) {
  for (const float size : {1e-2F, 1.0F, 1e6F}) {
    const Tensor expected = tensor_of({4}, {size, size, 0, -3e38});
    EXPECT_TRUE(passes(tensor_of({4}, {size, size, size * 5e-5F, -3e38}), expected)) << size;
    EXPECT_FALSE(passes(tensor_of({4}, {size, size, size * 2e-4F, -3e38}), expected)) << size;
  }
}

constexpr int64_t logit_count = 2000;

/// Normal, with that deviation.
std::vector<float> noise(float size, unsigned seed = 1, int64_t count = logit_count) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return size * std::normal_distribution<float>()(random); });
  return values;
}

bool passes_with_first_off(std::vector<float> values, float error) {
  const Tensor expected = tensor_of({std::ssize(values)}, values);
  values.front() += error;
  return passes(tensor_of(expected.shape(), values), expected);
}

bool passes_with_noise(std::vector<float> values, float size) {
  const Tensor expected = tensor_of({std::ssize(values)}, values);
  std::ranges::transform(values, noise(size, 2, std::ssize(values)), values.begin(), std::plus());
  return passes(tensor_of(expected.shape(), values), expected);
}

/// A 0, and other values of that size, of which the last `percent` have a large one added.
std::vector<float> beside(const std::vector<float>& large, int percent, float size = 1) {
  std::vector<float> values = noise(size);
  values.front() = 0;
  for (int64_t index = logit_count * (100 - percent) / 100; index < logit_count; ++index) {
    values[index] += large[index % std::ssize(large)];
  }
  return values;
}

TEST(Compare, AMaskOfAnyShareLeavesTheToleranceOfTheRestAsItIs) {
  const std::vector<std::vector<float>> masks{{-1e9}, {1e9},       {-1e4, -2e4}, {-65504},
                                              {-300}, {-INFINITY}, {NAN},        {-3e38}};
  for (const std::vector<float>& mask : masks) {
    for (const int percent : {1, 5, 50, 95, 99}) {
      for (const float size : {1e-2F, 1.0F, 10.0F}) {
        SCOPED_TRACE(testing::Message() << percent << "% of " << mask[0] << " beside " << size);
        EXPECT_TRUE(passes_with_noise(beside(mask, percent, size), size * 1e-5F));
        EXPECT_FALSE(passes_with_first_off(beside(mask, percent, size), size * 4e-4F));
      }
    }
  }
}

TEST(Compare, AMaskThatLeavesOneValueOrOnlyZerosForgivesNothing) {
  EXPECT_FALSE(passes_with_first_off({0.5, -1e4}, 1e-2));
  EXPECT_FALSE(passes_with_first_off({0, 0, -1e4}, 1e-3));
  EXPECT_FALSE(passes_with_first_off({0, 1e9, 1e9, 1e9}, 1e-3));
  std::vector<float> vocabulary(300'000, -1e9);
  vocabulary[0] = 0;
  vocabulary[123'457] = 2;
  EXPECT_TRUE(passes_with_first_off(vocabulary, 1e-4));
  EXPECT_FALSE(passes_with_first_off(vocabulary, 3e-4));
}

TEST(Compare, LargeValuesThatDifferFromEachOtherDoNotLoosenTheRestEither) {
  for (const int percent : {5, 50, 95}) {
    EXPECT_FALSE(passes_with_first_off(beside(noise(1e7, 3), percent), 4e-4)) << percent;
  }
  std::vector<float> ramp(100);
  std::ranges::generate(ramp, [size = 1.0F]() mutable { return size *= 1.2F; });
  EXPECT_FALSE(passes_with_first_off(beside(ramp, 20), 2e-3));
}

TEST(Compare, HonestRoundingPassesAtAnySizeAndCount) {
  for (const float size : {1e-3F, 1.0F, 1e3F, 1e9F}) {
    for (const int64_t count : {10, 100, 100'000}) {
      SCOPED_TRACE(testing::Message() << count << " of " << size);
      std::vector<float> values = noise(size, 1, count);
      EXPECT_TRUE(passes_with_noise(values, size * 1e-5F));
      // What a ReLU leaves.
      std::ranges::replace_if(values, [&](float value) { return value < size / 2; }, 0);
      EXPECT_TRUE(passes_with_noise(values, size * 1e-5F));
    }
  }
}

TEST(Compare, AColumnOfScoresIsNotHeldToTheSizeOfTheCornersBesideIt) {
  constexpr int64_t rows = 200;
  std::vector<float> table = noise(300, 1, rows * 5);
  for (int64_t row = 0; row < rows; ++row) {
    table[row * 5 + 4] = 1 / static_cast<float>(row + 1);
  }
  std::fill(table.end() - rows * 2, table.end(), 0);
  const auto passes_with = [&](int64_t index, float error) {
    std::vector<float> actual = table;
    actual[index] += error;
    return passes(tensor_of({1, rows, 5}, actual), tensor_of({1, rows, 5}, table));
  };
  table[0] = 0.5;
  EXPECT_TRUE(passes_with(0, 1e-2));
  EXPECT_TRUE(passes_with(9, 1e-4));
  EXPECT_FALSE(passes_with(9, 1e-2));
  for (int64_t row = 10; row < rows; ++row) {
    table[row * 5 + 4] = 0;
  }
  EXPECT_TRUE(passes_with(9, 1e-2)) << "it may be what a ReLU has left";
}

TEST(Compare, OneWrongElementAmongManyFails) {
  const std::vector<float> values = noise(1, 1, 300'000);
  EXPECT_FALSE(passes_with_first_off(values, 1e-2));
}

TEST(Compare, BoxesAreHeldToThePicturesSizeAndNotToPadding) {
  const auto passes_with_left = [](float left) {
    const auto found = [](float first) {
      return TensorMap{
          {"boxes", tensor_of({2, 4}, {first, 0.2, 1200, 800, -1e9, -1e9, -1e9, -1e9})},
          {"scores", tensor_of({2}, {0.9, 0})}};
    };
    return compare(found(left), found(0.3)).passed;
  };
  EXPECT_TRUE(passes_with_left(0.302));
  EXPECT_FALSE(passes_with_left(0.4));
}

TEST(Compare, BooleansAreEqualIfBothOrNeitherAreZero) {
  std::array<uint8_t, 2> bytes{255, 0};
  const Tensor odd(DataType::boolean, {2}, bytes.data());
  EXPECT_TRUE(passes(odd, tensor_of<bool>({2}, {true, false})));
  EXPECT_TRUE(passes(tensor_of<bool>({2}, {true, false}), odd));
  EXPECT_FALSE(passes(odd, tensor_of<bool>({2}, {true, true}), {1e30, 1e30}));
  EXPECT_EQ(bytes[0], 255);
}

TEST(Compare, AnOutputThatOnlyOneSideHasFailsAndNoneAtAllIsAnError) {
  const Tensor one = tensor_of({}, {1});
  EXPECT_FALSE(compare({{"a", one}}, {{"a", one}, {"b", one}}).passed);
  EXPECT_FALSE(compare({{"a", one}, {"b", one}}, {{"a", one}}).passed);
  EXPECT_THAT([] { compare(TensorMap(), TensorMap()); },
              fails_with(ErrorCode::invalid_argument, "no expected"));
}

TEST(Compare, DetectionsPairOneToOneByLabelAndCloseness) {
  const TensorMap expected =
      detections({{0, 0.9, 1}, {1, 0.9, 1}, {0, 0.9, 2}, {0, 0.5, 1}, {50, 0.7, 1, 0}});
  const Comparison result = compare(
      detections({{50, 0.7, 1, 0}, {0, 0.5, 1}, {0, 0.9, 2}, {1, 0.9, 1}, {0, 0.9, 1}}), expected);
  EXPECT_TRUE(result.passed) << result.message;
  EXPECT_THAT(result.detections.value().pairs,
              ElementsAre(Pair(0, 4), Pair(1, 3), Pair(2, 2), Pair(3, 1), Pair(4, 0)));
}

TEST(Compare, APairIsStillHeldToTheTolerances) {
  const Comparison result =
      compare(detections({{30, 0.8, 1}, {0.5, 0.9, 1}}), detections({{0, 0.9, 1}, {30, 0.8, 1}}));
  EXPECT_FALSE(result.passed);
  EXPECT_THAT(result.detections.value().missing, IsEmpty());
  EXPECT_THAT(result.message, HasSubstr("boxes: 2 of 8 elements fail; worst error 0.5 at [0, 0]"));
  EXPECT_THAT(result.message, HasSubstr("points: 1 of 4 elements fail"));
}

TEST(Compare, ADuplicateAWrongLabelAndAnEmptyAnswerAreMissingOrExtra) {
  const TensorMap expected = detections({{0, 0.9, 1}, {30, 0.8, 1}});
  const DetectionComparison found =
      compare(detections({{0, 0.9, 1}, {0, 0.9, 1}, {30, 0.8, 2}}), expected).detections.value();
  EXPECT_THAT(found.missing, ElementsAre(1));
  EXPECT_THAT(found.extra, ElementsAre(1, 2));
  EXPECT_FALSE(compare(detections({}), expected).passed);
  EXPECT_TRUE(compare(detections({}), detections({})).passed);
}

TEST(Compare, ADetectionWithANanIsNeverForgiven) {
  const CompareOptions options{.score_threshold = 0.5};
  EXPECT_TRUE(compare(detections({{0, 0.5, 1}}), detections({}), options).passed);
  EXPECT_FALSE(compare(detections({{NAN, 0.5, 1}}), detections({}), options).passed);
  EXPECT_FALSE(compare(detections({{0, NAN, 1}}), detections({}), options).passed);
}

TEST(Compare, OutputsWithNoTellingNamesAreRecognisedOnlyWithScoresAndLabels) {
  TensorMap actual = detections({{0, 0.9, 1}, {30, 0.8, 1}}, {"71", "72", "73"});
  TensorMap expected = detections({{30, 0.8, 1}, {0, 0.9, 1}}, {"71", "72", "73"});
  EXPECT_TRUE(compare(actual, expected).passed);
  actual.erase("73");
  expected.erase("73");
  EXPECT_FALSE(compare(actual, expected).passed);
  EXPECT_TRUE(compare(actual, expected, {.detections = {.boxes = "71"}}).passed);
}

}  // namespace
}  // namespace tare
