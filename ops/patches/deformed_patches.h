// The patches of a DeformConv, for both devices. A 1x1 Conv then does its arithmetic.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/op/kernel.h"
#include "ops/conv/window.h"

namespace tare::internal {

/// One job is a tap at one place, for a few channels that share its offset.
template <typename T>
struct SampleDeformed {
  static constexpr int64_t most_channels = 8;

  Window window;
  /// Of an offset group.
  int64_t channels;
  const T* images;
  const T* offsets;
  const T* mask;
  T* patches;

  constexpr void operator()(int64_t index) const {
    const auto& [depth, height, width, rank] = window;
    const int64_t places = window.output_size();
    const int64_t taps = window.tap_count();
    const int64_t place = index % places;
    const int64_t tap = index / places % taps;
    const int64_t part = index / places / taps;
    const int64_t group = part / ceil_divide(channels, most_channels);
    const int64_t first = part % ceil_divide(channels, most_channels) * most_channels;

    const int64_t plane = group * taps + tap;
    const T y = static_cast<T>(height.position(place / width.output, tap / width.kernel)) +
                offsets[2 * plane * places + place];
    const T x = static_cast<T>(width.position(place % width.output, tap % width.kernel)) +
                offsets[(2 * plane + 1) * places + place];
    const Neighbours rows(y, height.input);
    const Neighbours columns(x, width.input);
    const T scale = mask != nullptr ? mask[plane * places + place] : 1;
    const int64_t end = group * channels + std::min(first + most_channels, channels);
    for (int64_t channel = group * channels + first; channel < end; ++channel) {
      const T* image = images + channel * window.input_size();
      const T sample = rows.blend([&](int64_t row) {
        return columns.blend([&](int64_t column) { return image[row * width.input + column]; });
      });
      patches[(channel * taps + tap) * places + place] = sample * scale;
    }
  }

  /// The two positions around a point, outside of which the image is 0.
  struct Neighbours {
    int64_t length;
    int64_t lower = -2;
    T fraction = 0;

    constexpr Neighbours(T point, int64_t size) : length(size) {
      if (point > -1 && point < static_cast<T>(size)) {
        lower = static_cast<int64_t>(std::floor(point));
        fraction = point - std::floor(point);
      }
    }

    template <typename Read>
    constexpr T blend(const Read& read) const {
      const auto at = [&](int64_t position) {
        return position >= 0 && position < length ? read(position) : 0;
      };
      return at(lower) * (1 - fraction) + at(lower + 1) * fraction;
    }
  };
};

template <typename On>
class DeformedPatchesKernel final : public Kernel {
 public:
  explicit DeformedPatchesKernel(const Node& node)
      : attributes_(node), groups_(node.attribute<int64_t>("offset_group", 1)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Window window = attributes_.over(shapes.input(0).shape(), shapes.input(1).shape());
    return {[this, window](KernelContext& context) { run(window, context); }};
  }

 private:
  void run(const Window& window, KernelContext& context) const {
    const Tensor& images = context.input(0);
    const int64_t channels = images.shape()[1] / groups_;
    FloatTypes::visit(images.type(), [&]<typename T>() {
      using Job = SampleDeformed<T>;
      const int64_t parts = images.shape()[0] * groups_ * ceil_divide(channels, Job::most_channels);
      On(context).for_each(
          parts * window.tap_count() * window.output_size(), 8 * Job::most_channels,
          Job{window, channels, elements<T>(images), elements<T>(context.input(2)),
              elements_or_null<T>(context.inputs().find(3)), elements<T>(context.output(0))});
    });
  }

  WindowAttributes attributes_;
  int64_t groups_;
};

}  // namespace tare::internal
