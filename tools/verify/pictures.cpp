#include "tools/verify/pictures.h"

#include <algorithm>
#include <cmath>

#include "core/compare/detections.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"
#include "tools/commands/detections.h"
#include "tools/formats/markup.h"
#include "tools/formats/picture.h"

namespace tare::internal {
namespace {

constexpr size_t most_drawn = 300;

/// The first input that looks like one picture, whatever its normalisation; or else a blank one.
Tensor picture_among(const TensorMap& inputs, const DetectionTable& table) {
  for (const auto& [name, input] : inputs) {
    const Shape& shape = input.shape();
    const int first = shape.rank() - 3;
    if (first < 0 || input.element_count() == 0 || count_between(shape, 0, first) != 1) {
      continue;
    }
    const bool is_planar = shape[first] == 3 || shape[first] == 1;
    const int64_t channels = shape[is_planar ? first : first + 2];
    if (channels != 3 && channels != 1) {
      continue;
    }
    float least = 0;
    float most = 1;
    for (int64_t index = 0; index < input.element_count(); ++index) {
      least = std::fmin(least, element_as<float>(input, index));
      most = std::fmax(most, element_as<float>(input, index));
    }
    Tensor picture(DataType::uint8, concatenate(sub_shape(shape, first + (is_planar ? 1 : 0),
                                                          first + (is_planar ? 3 : 2)),
                                                {3}));
    const int64_t pixels = picture.element_count() / 3;
    for (int64_t index = 0; index < picture.element_count(); ++index) {
      const int64_t channel = index % 3 % channels;
      const auto value = element_as<float>(
          input, is_planar ? channel * pixels + index / 3 : index / 3 * channels + channel);
      elements<uint8_t>(picture)[index] = convert<uint8_t>(255 * (value - least) / (most - least));
    }
    return picture;
  }
  double extent = 64;
  for (int64_t row = 0; row < table.size(); ++row) {
    extent = std::fmin(std::fmax(extent, std::ranges::max(table.box(row)) * 1.05), 2048);
  }
  Tensor blank(DataType::uint8, {std::lround(extent), std::lround(extent), 3});
  std::ranges::fill(blank.values<uint8_t>(), 90);
  return blank;
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    uint32_t bits = 0;
    for (size_t index = 0; index < 3; ++index) {
      bits = bits << 8U | (index < group.size() ? static_cast<uint8_t>(group[index]) : 0U);
    }
    for (size_t index = 0; index < 4; ++index) {
      text += index <= group.size() ? digits[bits >> (18 - 6 * index) & 63U] : '=';
    }
  }
  return text;
}

struct Panel {
  const char* title;
  const TensorMap& outputs;
  /// In the order of the pairs, so that partners get one colour.
  std::vector<int64_t> rows;
  const std::vector<int64_t>& alone;
  const char* word_for_alone;
};

Detection detection_at(const DetectionTable& table, int64_t row, double scale_x, double scale_y) {
  const auto [left, top, right, bottom] = table.box(row);
  return {.box = {static_cast<float>(left * scale_x), static_cast<float>(top * scale_y),
                  static_cast<float>(right * scale_x), static_cast<float>(bottom * scale_y)},
          .mask = table.mask(row)};
}

std::string figure_of(Panel side, const DetectionOutputs& names, const Tensor& background) {
  const DetectionTable table = DetectionTable::read(side.outputs, names).value();
  const int64_t height = background.shape()[0];
  const int64_t width = background.shape()[1];
  side.rows.resize(std::min(side.rows.size(), most_drawn));
  const size_t paired = side.rows.size();
  side.rows.insert(side.rows.end(), side.alone.begin(),
                   side.alone.begin() + std::min<int64_t>(std::ssize(side.alone), most_drawn));
  // Some detectors give boxes as shares of the picture.
  const bool are_shares = std::ranges::all_of(
      side.rows, [&](int64_t row) { return std::ranges::max(table.box(row)) <= 1.5; });

  std::vector<Detection> detections;
  std::string overlay;
  for (const int64_t row : side.rows) {
    const bool is_alone = detections.size() >= paired;
    const auto [left, top, right, bottom] =
        detections
            .emplace_back(detection_at(table, row, are_shares ? static_cast<double>(width) : 1,
                                       are_shares ? static_cast<double>(height) : 1))
            .box;
    if (std::isfinite(left + top + right + bottom) && left <= right && top <= bottom) {
      overlay += fmt::format(
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="transparent"{}><title>{}row {}: {}</title></rect>)",
          left, top, right - left, bottom - top,
          is_alone
              ? R"( stroke="red" stroke-width="5" stroke-dasharray="8 5" vector-effect="non-scaling-stroke")"
              : "",
          is_alone ? fmt::format("{}, ", side.word_for_alone) : "", row,
          escaped(table.describe_row(row)));
    }
  }
  Tensor picture(DataType::uint8, background.shape());
  copy_bytes(background.data(), background.byte_count(), picture.data());
  paint_detections(detections, picture);
  return fmt::format(
      R"(<figure><svg viewBox="0 0 {0} {1}" role="img"><image width="{0}" height="{1}" href="data:image/png;base64,{2}"/>)"
      "{3}</svg><figcaption>{4}: {5} detections{6}</figcaption></figure>",
      width, height, base64(encode_png(picture)), overlay, side.title, table.size(),
      side.alone.empty()
          ? ""
          : fmt::format(", {} of them {} (dashed red)", side.alone.size(), side.word_for_alone));
}

}  // namespace

std::string detections_as_html(const TensorMap& inputs, const TensorMap& actual,
                               const TensorMap& expected, const Comparison& comparison) {
  if (!comparison.detections) {
    return {};
  }
  const DetectionComparison& found = *comparison.detections;
  Panel theirs{"Expected", expected, {}, found.missing, "missing"};
  Panel ours{"Actual", actual, {}, found.extra, "extra"};
  for (const auto& [expected_row, actual_row] : found.pairs) {
    theirs.rows.push_back(expected_row);
    ours.rows.push_back(actual_row);
  }
  const Tensor background =
      picture_among(inputs, DetectionTable::read(expected, found.outputs).value());
  return fmt::format("<div class=\"sides\">{}{}</div>\n",
                     figure_of(theirs, found.outputs, background),
                     figure_of(ours, found.outputs, background));
}

}  // namespace tare::internal
