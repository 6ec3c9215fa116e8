// The geometry of RoiAlign: which pixels each bin of a region samples, and how much of each. It is
// that of tare.PyramidRoiAlign too, which pools each region from one of several levels.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/element_types.h"
#include "ops/conv/images.h"

namespace tare::internal {

/// A node's attributes. The constructor checks their values.
struct RoiAlignAttributes {
  static constexpr int64_t most_levels = 8;

  bool is_pyramid;
  bool takes_maximum;
  /// Pixel centres are at half coordinates. The default from opset 16 on.
  bool aligned;
  int64_t height;
  int64_t width;
  int64_t sampling_ratio;
  /// For each level.
  std::array<float, most_levels> scales{};

  explicit RoiAlignAttributes(const Node& node);
};

/// Integers of either width. With no tensor, all are 0.
class RoiNumbers {
 public:
  RoiNumbers() = default;
  explicit RoiNumbers(const Tensor* tensor);

  constexpr int64_t operator[](int64_t region) const {
    if (wide_ != nullptr) {
      return wide_[region];
    }
    return narrow_ != nullptr ? narrow_[region] : 0;
  }

 private:
  const int64_t* wide_ = nullptr;
  const int32_t* narrow_ = nullptr;
};

/// A node's inputs, whose shapes the constructor checks. RoiAlign has one level.
struct RoiSources {
  int64_t count = 0;
  const float* boxes = nullptr;
  int64_t box_stride = 4;
  RoiNumbers image_of;
  RoiNumbers level_of;
  int64_t level_count = 1;
  std::array<Images<const float>, RoiAlignAttributes::most_levels> levels{};

  RoiSources(const RoiAlignAttributes& attributes, Inputs inputs);

  constexpr const float* box(int64_t region) const { return boxes + region * box_stride; }
  /// If not, its result is zeros.
  constexpr bool has_level(int64_t region) const {
    return level_of[region] >= 0 && level_of[region] < level_count;
  }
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
  constexpr RoiAxis(const RoiAlignAttributes& attributes, float scale, float from, float to,
                    int64_t bins, int64_t pixels)
      : pixels_(pixels) {
    const float shift = attributes.aligned ? 0.5F : 0.0F;
    start_ = from * scale - shift;
    const float length = to * scale - shift - start_;
    bin_size_ = (attributes.aligned ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    samples_ = attributes.sampling_ratio > 0
                   ? attributes.sampling_ratio
                   : std::max<int64_t>(convert<int64_t>(std::ceil(bin_size_)), 0);
  }

  /// In each bin. It may be 0.
  constexpr int64_t samples() const { return samples_; }

  /// A sample more than a pixel outside the image has no weight.
  constexpr RoiSample sample(int64_t bin, int64_t index) const {
    const float place =
        start_ + static_cast<float>(bin) * bin_size_ +
        (static_cast<float>(index) + 0.5F) * bin_size_ / static_cast<float>(samples_);
    const bool is_near = place >= -1 && place <= static_cast<float>(pixels_);  // Not if NaN.
    if (!is_near) {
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
  float start_ = 0;
  float bin_size_ = 0;
  int64_t samples_ = 0;
  int64_t pixels_;
};

/// The samples of one region.
struct RoiGrid {
  /// Along one axis of one bin. More would mean a region far larger than any image.
  static constexpr int64_t most_samples = 4096;

  /// Of its level.
  Images<const float> input;
  int64_t image;
  RoiAxis down;
  RoiAxis across;

  /// The region must have a level.
  constexpr RoiGrid(const RoiAlignAttributes& attributes, const RoiSources& sources, int64_t region)
      : input(sources.levels[sources.level_of[region]]),
        image(sources.image_of[region]),
        down(attributes, attributes.scales[sources.level_of[region]], sources.box(region)[1],
             sources.box(region)[3], attributes.height, input.height),
        across(attributes, attributes.scales[sources.level_of[region]], sources.box(region)[0],
               sources.box(region)[2], attributes.width, input.width) {}

  constexpr bool has_image() const { return image >= 0 && image < input.count; }
  constexpr bool is_workable() const {
    return down.samples() <= most_samples && across.samples() <= most_samples;
  }
  constexpr float sample_count() const {
    return static_cast<float>(std::max<int64_t>(down.samples() * across.samples(), 1));
  }

  /// One bin of one channel, which `pixel(y, x)` reads. The maximum is over the weighted corners,
  /// not the interpolated samples, as in ONNX's own reference and in ONNX Runtime.
  template <typename Pixel>
  constexpr float pool(int64_t bin_y, int64_t bin_x, bool takes_maximum, const Pixel& pixel) const {
    float result = takes_maximum && down.samples() * across.samples() > 0 ? -INFINITY : 0;
    const auto take = [&](float corner) {
      result = takes_maximum ? std::max(result, corner) : result + corner;
    };
    for (int64_t i = 0; i < down.samples(); ++i) {
      const RoiSample y = down.sample(bin_y, i);
      for (int64_t j = 0; j < across.samples(); ++j) {
        const RoiSample x = across.sample(bin_x, j);
        take(y.low_weight * x.low_weight * pixel(y.low, x.low));
        take(y.low_weight * x.high_weight * pixel(y.low, x.high));
        take(y.high_weight * x.low_weight * pixel(y.high, x.low));
        take(y.high_weight * x.high_weight * pixel(y.high, x.high));
      }
    }
    return takes_maximum ? result : result / sample_count();
  }
};

}  // namespace tare::internal
