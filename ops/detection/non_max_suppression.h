// The rules of NonMaxSuppression, for the kernels of every device. A box goes only if its overlap
// is above the threshold, and of equal scores the lower index comes first.
#pragma once

#include <algorithm>
#include <limits>

#include "core/op/inputs.h"

namespace tare::internal {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  /// From a centre and a size, or from two corners in either order.
  static constexpr Box read(const float* values, bool centred) {
    if (centred) {
      return {values[1] - values[3] / 2, values[0] - values[2] / 2, values[1] + values[3] / 2,
              values[0] + values[2] / 2};
    }
    return {std::min(values[0], values[2]), std::min(values[1], values[3]),
            std::max(values[0], values[2]), std::max(values[1], values[3])};
  }

  constexpr float area() const { return (bottom - top) * (right - left); }

  /// 1 or 0. It has no branch, so that a loop over boxes is vectorised.
  constexpr int overlaps(const Box& other, float threshold) const {
    const Box common{std::max(top, other.top), std::max(left, other.left),
                     std::min(bottom, other.bottom), std::min(right, other.right)};
    const float ratio = common.area() / (area() + other.area() - common.area());
    return static_cast<int>(common.top < common.bottom) &
           static_cast<int>(common.left < common.right) & static_cast<int>(ratio > threshold);
  }
};

struct OverlapRule {
  float most_overlap = 0;
  /// Caffe2 takes the 0 / 0 of two boxes with no area for an overlap, however far apart they are.
  bool drops_empty_pairs = false;

  /// 1 or 0.
  constexpr int suppresses(const Box& kept, const Box& box) const {
    return box.overlaps(kept, most_overlap) |
           (static_cast<int>(drops_empty_pairs) & static_cast<int>(kept.area() + box.area() == 0));
  }
};

/// Rows of boxes, each in falling order of score, that suppress within their row.
struct RankedBoxes {
  int64_t rows = 0;
  int64_t length = 0;
  OverlapRule rule;
  /// In each row.
  int64_t most_kept = 0;
  Box* boxes = nullptr;
  bool* is_candidate = nullptr;
};

/// For compacting a suppressor's result.
struct IsFlagged {
  const bool* flags;

  constexpr bool operator()(int64_t index) const { return flags[index]; }
};

/// The sizes and limits of one call. The constructor checks them.
struct Suppression {
  int64_t classes = 0;
  /// In each image.
  int64_t boxes = 0;
  int64_t most_kept = 0;
  float most_overlap = 0;
  bool has_least_score = false;
  float least_score = 0;

  explicit Suppression(Inputs inputs);

  /// A score of NaN is no candidate.
  constexpr bool is_candidate(float score) const {
    return has_least_score ? score > least_score : score >= -std::numeric_limits<float>::infinity();
  }
};

/// Writes the output's row for a position in the scores: image, class and box.
constexpr void write_selection(int64_t position, int64_t classes, int64_t boxes, int64_t* row) {
  row[0] = position / boxes / classes;
  row[1] = position / boxes % classes;
  row[2] = position % boxes;
}

}  // namespace tare::internal
