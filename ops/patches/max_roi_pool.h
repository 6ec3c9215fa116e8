// MaxRoiPool, for both devices. Each element of the output is one job.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/op/device_queue.h"
#include "core/op/kernel.h"

namespace tare::internal {

/// The pixels that each bin of a region takes, along one axis.
struct PooledAxis {
  int64_t pixels;
  int64_t bins;
  float scale;

  struct Span {
    int64_t begin;
    int64_t end;
  };

  constexpr Span span(float from, float to, int64_t bin) const {
    const int64_t first = convert<int32_t>(std::round(from * scale));
    const int64_t last = convert<int32_t>(std::round(to * scale));
    const float size =
        static_cast<float>(std::max<int64_t>(last - first + 1, 1)) / static_cast<float>(bins);
    const auto pixel = [&](float distance) {
      return std::min(std::max<int64_t>(first + static_cast<int64_t>(distance), 0), pixels);
    };
    return {pixel(std::floor(static_cast<float>(bin) * size)),
            pixel(std::ceil(static_cast<float>(bin + 1) * size))};
  }
};

struct CheckRegionImage {
  const float* regions;
  int64_t images;
  Fault fault;

  constexpr bool is_valid(int64_t region) const {
    return regions[5 * region] >= 0 && convert<int64_t>(regions[5 * region]) < images;
  }
  constexpr void operator()(int64_t region) const {
    if (!is_valid(region)) {
      fault.raise();
    }
  }
};

struct PoolRegionBin {
  CheckRegionImage check;
  int64_t channels;
  PooledAxis height;
  PooledAxis width;
  const float* images;
  float* output;

  constexpr void operator()(int64_t index) const {
    const int64_t plane = index / width.bins / height.bins;
    const float* region = check.regions + 5 * (plane / channels);
    const auto rows = height.span(region[2], region[4], index / width.bins % height.bins);
    const auto columns = width.span(region[1], region[3], index % width.bins);
    output[index] = 0;
    if (rows.begin >= rows.end || columns.begin >= columns.end ||
        !check.is_valid(plane / channels)) {
      return;
    }
    const float* image = images + (static_cast<int64_t>(region[0]) * channels + plane % channels) *
                                      height.pixels * width.pixels;
    float highest = image[rows.begin * width.pixels + columns.begin];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const float value = image[row * width.pixels + column];
        highest = value > highest || std::isnan(value) ? value : highest;
      }
    }
    output[index] = highest;
  }
};

template <typename On>
class MaxRoiPoolKernel final : public SimpleKernel {
 public:
  explicit MaxRoiPoolKernel(const Node& node) : scale_(node.attribute("spatial_scale", 1.0F)) {}

 private:
  void run(KernelContext& context) const override {
    On on(context);
    const Shape& input = context.input(0).shape();
    Tensor& output = context.output(0);
    const CheckRegionImage check{elements<float>(context.input(1)), input[0],
                                 on.fault("a region names an image that the batch lacks")};
    on.for_each(output.shape()[0], 1, check);
    on.for_each(output.element_count(), 64,
                PoolRegionBin{check,
                              input[1],
                              {input[2], output.shape()[2], scale_},
                              {input[3], output.shape()[3], scale_},
                              elements<float>(context.input(0)),
                              elements<float>(output)});
  }

  float scale_;
};

}  // namespace tare::internal
