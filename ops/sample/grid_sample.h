// GridSample and AffineGrid, for both devices.
#pragma once

#include <cmath>

#include "core/op/engine.h"
#include "core/tensor/axes.h"

namespace tare::internal {

struct GridSampling {
  enum class Mode : uint8_t { linear, nearest, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };

  Mode mode;
  Padding padding;
  bool aligns_corners;

  /// Checks the attributes' values.
  explicit GridSampling(const Node& node);

  /// The pixels along one axis that a sample is made of. Those in the zero padding are -1.
  struct Taps {
    int count = 1;
    std::array<int64_t, 4> pixels{};
    std::array<float, 4> weights{1};
  };

  /// `coordinate` runs from -1 to 1 across the axis.
  constexpr Taps taps_at(float coordinate, int64_t pixels) const {
    const auto size = static_cast<float>(pixels);
    const float exact =
        aligns_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    const float position = mode == Mode::cubic ? exact : padded(exact, size);
    float first = mode == Mode::nearest ? std::nearbyint(position) : std::floor(position);
    const float past = position - first;
    Taps taps;
    if (mode == Mode::linear) {
      taps = {2, {}, {1 - past, past}};
    } else if (mode == Mode::cubic) {
      taps = {4,
              {},
              {outer_weight(1 + past), inner_weight(past), inner_weight(1 - past),
               outer_weight(2 - past)}};
      first -= 1;
    }
    for (int tap = 0; tap < taps.count; ++tap) {
      const float place = first + static_cast<float>(tap);
      const float source = mode == Mode::cubic ? padded(place, size) : place;
      taps.pixels[tap] =
          source >= 0 && source < size ? std::min(static_cast<int64_t>(source), pixels - 1) : -1;
    }
    return taps;
  }

 private:
  static constexpr float cubic_coefficient = -0.75F;

  static constexpr float inner_weight(float x) {
    return ((cubic_coefficient + 2) * x - (cubic_coefficient + 3)) * x * x + 1;
  }
  static constexpr float outer_weight(float x) {
    return cubic_coefficient * (((x - 5) * x + 8) * x - 4);
  }

  constexpr float padded(float position, float size) const {
    if (padding == Padding::zeros) {
      return position;
    }
    const float margin = aligns_corners ? 0 : 0.5F;
    if (const float span = size - 1 + 2 * margin; padding == Padding::reflection && span > 0) {
      const float phase = std::fmod(std::abs(position + margin), 2 * span);
      position = (phase <= span ? phase : 2 * span - phase) - margin;
    }
    return std::min(std::max(position, 0.0F), size - 1);
  }
};

/// One point of one image's grid, in all of its channels.
struct SamplePoint {
  const float* input;
  const float* grid;
  float* output;
  /// From the innermost axis on, as the grid has them; 1 for an axis that the input lacks.
  std::array<int64_t, 3> sizes;
  int64_t channels;
  int64_t points;
  int axes;
  GridSampling sampling;

  constexpr void operator()(int64_t index) const {
    const auto taps = [&](int axis) {
      return axis < axes ? sampling.taps_at(grid[index * axes + axis], sizes[axis])
                         : GridSampling::Taps();
    };
    const GridSampling::Taps x = taps(0);
    const GridSampling::Taps y = taps(1);
    const GridSampling::Taps z = taps(2);
    const int64_t first_plane = index / points * channels;
    for (int64_t plane = first_plane; plane < first_plane + channels; ++plane) {
      output[plane * points + index % points] = blend(z, [&](int64_t slice) {
        return blend(y, [&](int64_t row) {
          const float* pixels = input + ((plane * sizes[2] + slice) * sizes[1] + row) * sizes[0];
          return blend(x, [&](int64_t column) { return pixels[column]; });
        });
      });
    }
  }

  template <typename Read>
  static constexpr float blend(const GridSampling::Taps& taps, const Read& read) {
    float sum = 0;
    for (int tap = 0; tap < taps.count; ++tap) {
      sum += taps.pixels[tap] >= 0 ? taps.weights[tap] * read(taps.pixels[tap]) : 0;
    }
    return sum;
  }
};

/// The sizes of `axes` axes that end before `end`, from the last one back.
inline std::array<int64_t, 3> sizes_from_innermost(const Shape& shape, int end, int axes) {
  std::array<int64_t, 3> sizes{1, 1, 1};
  std::reverse_copy(shape.begin() + end - axes, shape.begin() + end, sizes.begin());
  return sizes;
}

template <typename On>
class GridSampleKernel final : public SimpleKernel {
 public:
  explicit GridSampleKernel(const Node& node) : sampling_(node) {}

  void run(KernelContext& context) const override {
    const Shape& input = context.input(0).shape();
    const int axes = input.rank() - 2;
    const int64_t points = count_between(context.output(0).shape(), 2, input.rank());
    On(context).for_each(
        input[0] * points, 8 * input[1],
        SamplePoint{elements<float>(context.input(0)), elements<float>(context.input(1)),
                    elements<float>(context.output(0)),
                    sizes_from_innermost(input, input.rank(), axes), input[1], points, axes,
                    sampling_});
  }

 private:
  GridSampling sampling_;
};

/// One coordinate of one point.
struct TransformPoint {
  const float* matrices;
  float* output;
  std::array<int64_t, 3> sizes;
  int axes;
  bool aligns_corners;

  constexpr void operator()(int64_t index) const {
    int64_t point = index / axes;
    const int64_t image = point / (sizes[0] * sizes[1] * sizes[2]);
    const float* row = matrices + (image * axes + index % axes) * (axes + 1);
    double sum = row[axes];
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t size = sizes[axis];
      const auto from_middle = static_cast<double>(2 * (point % size) + 1 - size);
      sum += row[axis] * from_middle /
             static_cast<double>(aligns_corners && size > 1 ? size - 1 : size);
      point /= size;
    }
    output[index] = static_cast<float>(sum);
  }
};

template <typename On>
class AffineGridKernel final : public SimpleKernel {
 public:
  explicit AffineGridKernel(const Node& node) : aligns_corners_(node.flag("align_corners")) {}

  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    const int axes = output.shape().rank() - 2;
    On(context).for_each(output.element_count(), 16,
                         TransformPoint{elements<float>(context.input(0)), elements<float>(output),
                                        sizes_from_innermost(output.shape(), axes + 1, axes), axes,
                                        aligns_corners_});
  }

 private:
  bool aligns_corners_;
};

}  // namespace tare::internal
