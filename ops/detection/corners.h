// Boxes as detectors have them, and how deltas move them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/check.h"
#include "core/graph/node.h"
#include "ops/detection/non_max_suppression.h"

namespace tare::internal {

/// Of a box's side, as a logarithm: ln(1000 / 16).
inline constexpr float usual_most_growth = 4.135166556742356F;

/// A node's `weights`, which are all 1 if it has none.
inline std::array<float, 4> weights_of(const Node& node) {
  const auto given = node.attribute<Floats>("weights", {1, 1, 1, 1});
  TARE_CHECK_MODEL(given.size() == 4, "expected 4 weights, but it has {}", given.size());
  return {given[0], given[1], given[2], given[3]};
}

constexpr std::array<float, 4> weighted(const float* deltas, const std::array<float, 4>& weights) {
  return {deltas[0] / weights[0], deltas[1] / weights[1], deltas[2] / weights[2],
          deltas[3] / weights[3]};
}

/// `extra` is 1 where a box's far edges count as inside it ("legacy_plus_one"), and else 0.
struct Corners {
  float left;
  float top;
  float right;
  float bottom;

  static constexpr Corners read(const float* values) {
    return {values[0], values[1], values[2], values[3]};
  }
  constexpr void write(float* values) const {
    values[0] = left;
    values[1] = top;
    values[2] = right;
    values[3] = bottom;
  }

  constexpr float width(float extra) const { return right - left + extra; }
  constexpr float height(float extra) const { return bottom - top + extra; }
  constexpr Box as_box(float extra) const { return {top, left, bottom + extra, right + extra}; }

  constexpr Corners shifted(float x, float y) const {
    return {left + x, top + y, right + x, bottom + y};
  }
  constexpr Corners scaled(float factor) const {
    return {left * factor, top * factor, right * factor, bottom * factor};
  }

  /// By dx, dy, dw and dh, already divided by their weights.
  constexpr Corners moved(const std::array<float, 4>& deltas, float extra,
                          float most_growth = usual_most_growth) const {
    const float x = deltas[0] * width(extra) + (left + 0.5F * width(extra));
    const float y = deltas[1] * height(extra) + (top + 0.5F * height(extra));
    const float across = std::exp(deltas[2] > most_growth ? most_growth : deltas[2]) * width(extra);
    const float down = std::exp(deltas[3] > most_growth ? most_growth : deltas[3]) * height(extra);
    return {x - 0.5F * across, y - 0.5F * down, x + 0.5F * across - extra, y + 0.5F * down - extra};
  }

  constexpr Corners clipped(float image_height, float image_width, float extra) const {
    const auto within = [&](float place, float size) {
      return std::max(std::min(place, size - extra), 0.0F);
    };
    return {within(left, image_width), within(top, image_height), within(right, image_width),
            within(bottom, image_height)};
  }
};

/// Rows of four corners, each after its image's number if there are five columns.
struct Regions {
  const float* data = nullptr;
  int64_t count = 0;
  int64_t columns = 0;

  constexpr float image(int64_t row) const { return columns == 5 ? data[row * 5] : 0; }
  constexpr Corners corners(int64_t row) const {
    return Corners::read(data + (row + 1) * columns - 4);
  }
  /// With five columns.
  constexpr void write(int64_t row, float* values) const {
    values[0] = image(row);
    corners(row).write(values + 1);
  }
};

}  // namespace tare::internal
