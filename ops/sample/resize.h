// The geometry of Resize: the output's size, and where each of its positions falls in the input.
#pragma once

#include <array>
#include <optional>

#include "core/graph/node.h"
#include "core/op/inputs.h"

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

  bool is_unchanged() const {
    return input == output && scaled == unscaled && start == 0 && end == 1;
  }
};

using ResizeAxes = std::array<ResizeAxis, Shape::max_rank>;

/// A node's attributes. The constructor checks their values.
struct ResizeAttributes {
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
  enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

  Mode mode;
  Coordinates coordinates;
  Rounding rounding;
  Aspect aspect;
  bool antialias;
  bool exclude_outside;
  float cubic_coefficient;
  float extrapolation_value;
  Integers listed_axes;
  size_t scales_input;
  /// With scales, `align_corners` goes by the output's length before it is rounded down.
  bool aligns_fractional_length;

  explicit ResizeAttributes(const Node& node);

  ResizeAxes axes_of(Inputs inputs) const;
  /// Empty where the output takes the extrapolation value.
  std::optional<double> source_of(const ResizeAxis& axis, int64_t position) const;
  /// The same, rounded to a pixel; -1 for the extrapolation value.
  int64_t nearest_source_of(const ResizeAxis& axis, int64_t position) const;
};

}  // namespace tare::internal
