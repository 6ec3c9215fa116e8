#include "ops/conv/window.h"

#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// Bounds every attribute, so that the window's arithmetic cannot overflow.
constexpr int64_t largest_attribute = int64_t{1} << 20U;

Shape read_sizes(const Node& node, std::string_view key, int64_t least) {
  const Shape sizes(node.integers(key));
  for (const int64_t size : sizes) {
    TARE_CHECK_MODEL(size >= least, "{} is {}; expected values of {} or more", key,
                     sizes.to_string(), least);
    TARE_CHECK_SUPPORTED(size <= largest_attribute, "{} is {}; values may reach {}", key,
                         sizes.to_string(), largest_attribute);
  }
  return sizes;
}

int64_t entry_or(const Shape& sizes, int index, int64_t fallback) {
  return sizes.rank() > 0 ? sizes[index] : fallback;
}

void expect_length(std::string_view key, const Shape& sizes, int length) {
  TARE_CHECK_MODEL(sizes.rank() == 0 || sizes.rank() == length, "{} is {}; expected {} values", key,
                   sizes.to_string(), length);
}

void expect_input_rank(const Shape& input, const Window& window) {
  TARE_CHECK(input.rank() == window.rank + 2, "expected an input with {} axes, but got {}",
             window.rank + 2, input.to_string());
}

void share_padding(WindowAxis& axis, int64_t total, bool more_after) {
  const int64_t smaller = total / 2;
  axis.pad_before = more_after ? smaller : total - smaller;
  axis.pad_after = total - axis.pad_before;
}

}  // namespace

Shape Window::output_shape(int64_t batch, int64_t channels) const {
  return concatenate({batch, channels},
                     sub_shape({depth.output, height.output, width.output}, 3 - rank, 3));
}

std::optional<Reach> Window::reach(int output_axis) {
  if (output_axis < 2) {
    return output_axis == 0 ? std::optional(Reach{{0}}) : std::nullopt;
  }
  const WindowAxis& along = axis(output_axis - 2);
  if (std::max(along.pad_before, along.pad_after) >= along.extent()) {
    return std::nullopt;  // Some windows lie wholly in the padding.
  }
  return Reach{.axes = {output_axis},
               .input_rows = along.stride,
               .before = along.pad_before,
               .after = along.extent() - along.stride - along.pad_before};
}

WindowAttributes::WindowAttributes(const Node& node)
    : auto_pad_(node.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
      ceil_mode_(node.flag("ceil_mode")),
      kernel_(read_sizes(node, "kernel_shape", 1)),
      strides_(read_sizes(node, "strides", 1)),
      dilations_(read_sizes(node, "dilations", 1)),
      pads_(read_sizes(node, "pads", 0)),
      output_padding_(read_sizes(node, "output_padding", 0)),
      output_shape_(read_sizes(node, "output_shape", 0)) {
  TARE_CHECK_MODEL(auto_pad_ == AutoPad::explicit_pads ||
                       std::ranges::all_of(pads_, [](int64_t pad) { return pad == 0; }),
                   "it has both pads and auto_pad");
}

Window WindowAttributes::of_kernel(const Shape& kernel) const {
  Window window{.rank = kernel.rank()};
  TARE_CHECK_SUPPORTED(window.rank >= 1 && window.rank <= 3,
                       "the kernel's shape is {}; expected 1, 2 or 3 axes", kernel.to_string());
  TARE_CHECK(kernel.element_count() > 0, "the kernel {} is empty", kernel.to_string());
  expect_length("strides", strides_, window.rank);
  expect_length("dilations", dilations_, window.rank);
  expect_length("pads", pads_, 2 * window.rank);
  for (int index = 0; index < window.rank; ++index) {
    TARE_CHECK_SUPPORTED(kernel[index] <= largest_attribute, "the kernel {} is too large",
                         kernel.to_string());
    window.axis(index) = {.kernel = kernel[index],
                          .stride = entry_or(strides_, index, 1),
                          .dilation = entry_or(dilations_, index, 1),
                          .pad_before = entry_or(pads_, index, 0),
                          .pad_after = entry_or(pads_, window.rank + index, 0)};
  }
  return window;
}

Window WindowAttributes::of_weights(const Shape& weights) const {
  TARE_CHECK(weights.rank() >= 3, "expected weights with 3 axes or more, but got {}",
             weights.to_string());
  const Shape kernel = sub_shape(weights, 2, weights.rank());
  TARE_CHECK(kernel_.rank() == 0 || kernel_ == kernel, "kernel_shape is {}, but the weights are {}",
             kernel_.to_string(), weights.to_string());
  return of_kernel(kernel);
}

Window WindowAttributes::over(const Shape& input) const { return slide(of_kernel(kernel_), input); }

Window WindowAttributes::over(const Shape& input, const Shape& weights) const {
  return slide(of_weights(weights), input);
}

Window WindowAttributes::slide(Window window, const Shape& input) const {
  expect_input_rank(input, window);
  for (int index = 0; index < window.rank; ++index) {
    WindowAxis& axis = window.axis(index);
    axis.input = input[2 + index];
    if (auto_pad_ == AutoPad::same_upper || auto_pad_ == AutoPad::same_lower) {
      axis.output = ceil_divide(axis.input, axis.stride);
      const int64_t total = (axis.output - 1) * axis.stride + axis.extent() - axis.input;
      share_padding(axis, std::max<int64_t>(total, 0), auto_pad_ == AutoPad::same_upper);
      continue;
    }
    const bool overhangs = ceil_mode_ && auto_pad_ == AutoPad::explicit_pads;
    const int64_t room = axis.input + axis.pad_before + axis.pad_after - axis.extent() +
                         (overhangs ? axis.stride - 1 : 0);
    TARE_CHECK(room >= 0, "the input {} is smaller than the window, which spans {} on axis {}",
               input.to_string(), axis.extent(), index + 2);
    axis.output = room / axis.stride + 1;
    if (overhangs && axis.position(axis.output - 1, 0) >= axis.input) {
      --axis.output;
    }
  }
  return window;
}

Window WindowAttributes::transposed_over(const Shape& input, const Shape& weights) const {
  Window window = of_weights(weights);
  expect_input_rank(input, window);
  expect_length("output_padding", output_padding_, window.rank);
  // Some exporters put the batch and the channels in front.
  const int lead = output_shape_.rank() == input.rank() ? 2 : 0;
  expect_length("output_shape", output_shape_, lead + window.rank);
  for (int index = 0; index < window.rank; ++index) {
    WindowAxis& axis = window.axis(index);
    axis.input = input[2 + index];
    const int64_t full = checked_add(checked_multiply(axis.input - 1, axis.stride),
                                     axis.extent() + entry_or(output_padding_, index, 0));
    const bool same = auto_pad_ == AutoPad::same_upper || auto_pad_ == AutoPad::same_lower;
    if (same || output_shape_.rank() > 0) {
      axis.output =
          entry_or(output_shape_, lead + index, checked_multiply(axis.input, axis.stride));
      const int64_t total = full - axis.output;
      // An output larger than the taps reach grows at its end, as with output_padding.
      share_padding(axis, std::max<int64_t>(total, 0), auto_pad_ == AutoPad::same_upper);
    } else {
      axis.output = full - axis.pad_before - axis.pad_after;
    }
    TARE_CHECK(axis.input > 0 && axis.output >= 0, "the input {} is too small for the pads",
               input.to_string());
  }
  return window;
}

}  // namespace tare::internal
