// The geometry of RoiAlign: which pixels each bin of a region samples, and how much of each.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/graph/node.h"

namespace tare::internal {

/// A node's attributes. The constructor checks their values.
struct RoiAlignAttributes {
  bool takes_maximum;
  /// Pixel centres are at half coordinates. The default from opset 16 on.
  bool aligned;
  int64_t height;
  int64_t width;
  int64_t sampling_ratio;
  float spatial_scale;

  explicit RoiAlignAttributes(const Node& node);
};

/// One sample along one axis: the two pixels around it, and their weights.
struct RoiSample {
  int64_t low = 0;
  int64_t high = 0;
  float low_weight = 0;
  float high_weight = 0;
};

/// One region along one axis. The arithmetic is float32 in torchvision's order, because the number
/// of samples and the test for "outside" both jump.
class RoiAxis {
 public:
  RoiAxis(const RoiAlignAttributes& attributes, float from, float to, int64_t bins, int64_t pixels);

  /// In each bin. It may be 0.
  int64_t samples() const { return samples_; }

  /// A sample more than a pixel outside the image has no weight.
  RoiSample sample(int64_t bin, int64_t index) const {
    const float place =
        start_ + static_cast<float>(bin) * bin_size_ +
        (static_cast<float>(index) + 0.5F) * bin_size_ / static_cast<float>(samples_);
    if (!(place >= -1 && place <= static_cast<float>(pixels_))) {
      return {};
    }
    const float inside = std::max(place, 0.0F);
    const auto low = static_cast<int64_t>(inside);
    if (low >= pixels_ - 1) {
      return {pixels_ - 1, pixels_ - 1, 1, 0};
    }
    const float past = inside - static_cast<float>(low);
    return {low, low + 1, 1 - past, past};
  }

 private:
  float start_;
  float bin_size_;
  int64_t samples_;
  int64_t pixels_;
};

}  // namespace tare::internal
