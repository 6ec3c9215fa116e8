// The geometry of Resize: the output's size, and where each of its positions falls in the input.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/element_types.h"

namespace tare::internal {

struct ResizeAxis {
  int64_t input = 0;
  int64_t output = 0;
  /// The scale is kept as a fraction, so that a position that is exactly on a boundary stays so.
  double scaled = 1;
  double unscaled = 1;
  /// The scale came as a float, so its last bits mean nothing.
  bool rounded = false;
  /// The region of interest, as shares of the input.
  double start = 0;
  double end = 1;

  constexpr bool is_unchanged() const {
    return input == output && scaled == unscaled && start == 0 && end == 1;
  }
  constexpr int64_t nearest_inside(int64_t source) const {
    return std::min(std::max<int64_t>(source, 0), input - 1);
  }
};

using ResizeAxes = std::array<ResizeAxis, Shape::max_rank>;

/// Rounds away the error that a float scale brings: 10 x 0.7F is meant to be 7.
constexpr double to_float_precision(double value) {
  return value > -0x1p22 && value < 0x1p22 ? static_cast<float>(value) : value;
}

/// How a node samples its input. Every device works in double, so that all round alike.
struct ResizeSampling {
  enum class Mode : uint8_t { nearest, linear, cubic };
  enum class Coordinates : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize
  };
  enum class Rounding : uint8_t { prefer_floor, prefer_ceil, floor, ceil, ceil_if_shrinking };

  Mode mode;
  Coordinates coordinates;
  Rounding rounding;
  bool antialias;
  bool exclude_outside;
  float cubic_coefficient;
  float extrapolation_value;
  /// With scales, `align_corners` goes by the output's length before it is rounded down.
  bool aligns_fractional_length;

  /// Checks the attributes' values.
  explicit ResizeSampling(const Node& node);

  /// Where a position of the output falls in the input.
  constexpr double source_of(const ResizeAxis& axis, int64_t position) const {
    const auto x = static_cast<double>(position);
    if (axis.is_unchanged()) {
      return x;
    }
    const auto last_input = static_cast<double>(axis.input - 1);
    const auto last_output = static_cast<double>(axis.output - 1);
    switch (coordinates) {
      case Coordinates::half_pixel:
        return unscale(axis, x + 0.5) - 0.5;
      case Coordinates::half_pixel_symmetric:
        return last_input / 2 + unscale(axis, x - last_output / 2);
      case Coordinates::pytorch_half_pixel:
        return axis.output > 1 ? unscale(axis, x + 0.5) - 0.5 : 0;
      case Coordinates::align_corners:
        if (axis.output > 1 && axis.rounded && aligns_fractional_length) {
          return x * last_input /
                 (to_float_precision(static_cast<double>(axis.input) * axis.scaled) - 1);
        }
        return axis.output > 1 ? x * last_input / last_output : 0;
      case Coordinates::asymmetric:
        return unscale(axis, x);
      case Coordinates::tf_half_pixel_for_nn:
        return unscale(axis, x + 0.5);
      case Coordinates::tf_crop_and_resize:
        break;
    }
    return axis.output > 1
               ? axis.start * last_input + x * (axis.end - axis.start) * last_input / last_output
               : (axis.start + axis.end) * last_input / 2;
  }

  /// Whether the output takes the extrapolation value for that source.
  constexpr bool extrapolates(const ResizeAxis& axis, double source) const {
    const bool is_inside = source >= 0 && source <= static_cast<double>(axis.input - 1);
    return coordinates == Coordinates::tf_crop_and_resize && !is_inside;
  }

  /// `source_of`, rounded to a pixel; -1 for the extrapolation value.
  constexpr int64_t nearest_source_of(const ResizeAxis& axis, int64_t position) const {
    const double source = source_of(axis, position);
    if (extrapolates(axis, source)) {
      return -1;
    }
    const double below = std::floor(source);
    const double past = source - below;
    const std::array goes_up{past > 0.5, past >= 0.5, false, past > 0,
                             past > 0 && axis.scaled < axis.unscaled};
    return axis.nearest_inside(
        convert<int64_t>(goes_up[static_cast<size_t>(rounding)] ? below + 1 : below));
  }

 private:
  constexpr double unscale(const ResizeAxis& axis, double value) const {
    const double source = value * axis.unscaled / axis.scaled;
    return axis.rounded && mode == Mode::nearest ? to_float_precision(source) : source;
  }
};

/// A node's attributes. The constructor checks their values.
struct ResizeAttributes {
  enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

  ResizeSampling sampling;
  Aspect aspect;
  Integers listed_axes;
  size_t scales_input;

  explicit ResizeAttributes(const Node& node);

  ResizeAxes axes_of(Inputs inputs) const;
};

}  // namespace tare::internal
