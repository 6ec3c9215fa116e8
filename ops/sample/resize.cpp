// What Resize means.
#include "ops/sample/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr size_t roi_input = 1;
constexpr size_t sizes_input = 3;

bool is_given(Inputs inputs, size_t index) {
  return inputs.has(index) && inputs[index].element_count() > 0;
}

void apply_scale(ResizeAxis& axis, double scale) {
  TARE_CHECK(scale > 0 && std::isfinite(scale), "a scale is {}; expected a positive number", scale);
  axis.scaled = scale;
  axis.rounded = true;
  axis.output = convert<int64_t>(to_float_precision(static_cast<double>(axis.input) * scale));
}

void apply_size(ResizeAxis& axis, int64_t size) {
  TARE_CHECK(size >= 0 && (axis.input > 0 || size == 0), "cannot resize an axis of {} to {}",
             axis.input, size);
  axis.output = size;
  axis.scaled = static_cast<double>(std::max<int64_t>(size, 1));
  axis.unscaled = static_cast<double>(std::max<int64_t>(axis.input, 1));
}

/// Gives every axis the smallest or the largest of their scales.
void keep_aspect(std::span<ResizeAxis* const> axes, bool largest) {
  const auto scale = [](const ResizeAxis* axis) { return axis->scaled / axis->unscaled; };
  const ResizeAxis leader =
      *(largest ? std::ranges::max(axes, {}, scale) : std::ranges::min(axes, {}, scale));
  for (ResizeAxis* axis : axes) {
    axis->scaled = leader.scaled;
    axis->unscaled = leader.unscaled;
    axis->output = convert<int64_t>(
        std::round(static_cast<double>(axis->input) * leader.scaled / leader.unscaled));
  }
}

Shape resize_shape(const Node& node, Inputs inputs) {
  const ResizeAxes axes = ResizeAttributes(node).axes_of(inputs);
  Shape shape = inputs[0].shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = axes[axis].output;
  }
  return shape;
}

/// For an axis that stays as it is, or that grows by a whole factor with no regard to its ends.
std::optional<Reach> resize_reach(const Node& node, Inputs inputs, const Shape& output, int axis) {
  using enum ResizeSampling::Coordinates;
  const ResizeAttributes attributes(node);
  const ResizeAxis along = attributes.axes_of(inputs)[axis];
  const auto coordinates = attributes.sampling.coordinates;
  const int64_t factor = along.output / along.input;
  if (attributes.aspect != ResizeAttributes::Aspect::stretch || coordinates == tf_crop_and_resize ||
      along.output % along.input != 0 ||
      along.scaled != along.unscaled * static_cast<double>(factor) ||
      (factor > 1 && coordinates == align_corners)) {
    return std::nullopt;
  }
  const bool is_cubic = attributes.sampling.mode == ResizeSampling::Mode::cubic;
  const int64_t taps_to_a_side = is_cubic ? 2 : 1;
  const int64_t rows = factor == 1 && coordinates != tf_half_pixel_for_nn ? 0 : taps_to_a_side;
  Reach reach{.axes = {axis}, .output_rows = factor, .before = rows, .after = rows};
  const Integers& listed = attributes.listed_axes;
  for (int64_t index = 0;
       is_given(inputs, sizes_input) && index < inputs[sizes_input].element_count(); ++index) {
    if ((listed.empty() ? index : resolve_axis(listed[index], output.rank())) == axis) {
      reach.size = {sizes_input, index};
    }
  }
  return reach;
}

TARE_OP(Resize)
    .since(10)
    .input("X")
    .input("scales", is::any_type | is::shape_source)
    .attributes<std::string>({"mode"})
    .shape(resize_shape)
    .reaches(resize_reach);
TARE_OP(Resize)
    .since(11)
    .input("X")
    .input("roi", is::any_type | is::shape_source | is::optional)
    .input("scales", is::any_type | is::shape_source | is::optional)
    .input("sizes", is::sizes | is::optional)
    .attributes<std::string>({"coordinate_transformation_mode", "keep_aspect_ratio_policy", "mode",
                              "nearest_mode"})
    .attributes<int64_t>({"antialias", "exclude_outside"})
    .attributes<float>({"cubic_coeff_a", "extrapolation_value"})
    .attributes<Integers>({"axes"})
    .shape(resize_shape)
    .reaches(resize_reach);

}  // namespace

ResizeSampling::ResizeSampling(const Node& node)
    : mode(node.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
      coordinates(node.choice<Coordinates>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding(node.choice<Rounding>("nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      antialias(node.flag("antialias")),
      exclude_outside(node.flag("exclude_outside")),
      cubic_coefficient(node.attribute("cubic_coeff_a", -0.75F)),
      extrapolation_value(node.attribute("extrapolation_value", 0.0F)),
      aligns_fractional_length(node.opset >= 19) {
  if (node.opset < 11) {
    coordinates = Coordinates::asymmetric;
    rounding = Rounding::ceil_if_shrinking;
  }
}

ResizeAttributes::ResizeAttributes(const Node& node)
    : sampling(node),
      aspect(node.choice<Aspect>("keep_aspect_ratio_policy",
                                 {"stretch", "not_larger", "not_smaller"})),
      listed_axes(node.attribute<Integers>("axes", {})),
      scales_input(node.opset < 11 ? 1 : 2) {}

ResizeAxes ResizeAttributes::axes_of(Inputs inputs) const {
  const Shape& shape = inputs[0].shape();
  resolve_axes(listed_axes, shape.rank());
  const int64_t count = listed_axes.empty() ? shape.rank() : std::ssize(listed_axes);
  const bool by_size = is_given(inputs, sizes_input);
  TARE_CHECK(by_size != is_given(inputs, scales_input), "expected either scales or sizes");
  const Tensor& targets = inputs[by_size ? sizes_input : scales_input];
  TARE_CHECK(targets.element_count() == count, "expected {} scales or sizes, but got {}", count,
             targets.element_count());
  const bool crops = sampling.coordinates == ResizeSampling::Coordinates::tf_crop_and_resize &&
                     is_given(inputs, roi_input);
  TARE_CHECK(!crops || inputs[roi_input].element_count() == 2 * count,
             "expected {} values in roi, but got {}", 2 * count, inputs[roi_input].element_count());

  ResizeAxes axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[axis] = {.input = shape[axis], .output = shape[axis]};
  }
  std::array<ResizeAxis*, Shape::max_rank> resized{};
  for (int64_t index = 0; index < count; ++index) {
    ResizeAxis& axis =
        axes[listed_axes.empty() ? index : resolve_axis(listed_axes[index], shape.rank())];
    resized[index] = &axis;
    if (by_size) {
      apply_size(axis, element_as<int64_t>(targets, index));
    } else {
      apply_scale(axis, element_as<double>(targets, index));
    }
    if (crops) {
      axis.start = element_as<double>(inputs[roi_input], index);
      axis.end = element_as<double>(inputs[roi_input], count + index);
    }
  }
  if (by_size && aspect != Aspect::stretch) {
    keep_aspect(std::span(resized).first(count), aspect == Aspect::not_smaller);
  }
  return axes;
}

}  // namespace tare::internal
