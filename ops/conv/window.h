// The geometry that convolutions and pools share: a window that slides over the spatial axes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/arithmetic.h"
#include "core/op/reach.h"

namespace tare::internal {

/// The window along one axis, for an input of known size.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  struct Taps {
    int64_t begin;
    int64_t end;
  };

  constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// Where a tap of the window at `place` falls, which may be in the padding.
  constexpr int64_t position(int64_t place, int64_t tap) const {
    return place * stride + tap * dilation - pad_before;
  }
  /// The taps whose positions are in [low, high).
  constexpr Taps taps_between(int64_t place, int64_t low, int64_t high) const {
    const int64_t first = position(place, 0);
    const auto first_from = [&](int64_t bound) {
      if (first >= bound || first + extent() <= bound) {
        return first >= bound ? 0 : kernel;
      }
      return dilation == 1 ? bound - first : ceil_divide(bound - first, dilation);
    };
    return {first_from(low), first_from(high)};
  }
  constexpr Taps taps_inside(int64_t place) const { return taps_between(place, 0, input); }

  /// For a transposed convolution: the input position that `tap` brings to `place`, or -1.
  constexpr int64_t transposed_source(int64_t place, int64_t tap) const {
    const int64_t distance = place - position(0, tap);
    return distance >= 0 && distance % stride == 0 && distance / stride < input ? distance / stride
                                                                                : -1;
  }
};

/// Always three axes. Those that the operator lacks come first, and have size 1.
struct Window {
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
  int rank = 0;

  /// Among the operator's own axes.
  WindowAxis& axis(int index) { return *std::array{&depth, &height, &width}[3 - rank + index]; }
  constexpr int64_t tap_count() const { return depth.kernel * height.kernel * width.kernel; }
  constexpr int64_t input_size() const { return depth.input * height.input * width.input; }
  constexpr int64_t output_size() const { return depth.output * height.output * width.output; }
  /// Whether each pixel of a 2-D output comes from the same pixel of the input, and no other.
  bool is_pointwise() const {
    return tap_count() == 1 && height.stride * width.stride == 1 && input_size() == output_size();
  }
  Shape output_shape(int64_t batch, int64_t channels) const;
  /// Along an axis of the output. It cuts images apart, or rows, but not channels.
  std::optional<Reach> reach(int output_axis);
};

/// A node's attributes that describe its window. The constructor checks their values.
class WindowAttributes {
 public:
  explicit WindowAttributes(const Node& node);

  /// For a pool, whose kernel_shape is an attribute.
  Window over(const Shape& input) const;
  /// For a convolution.
  Window over(const Shape& input, const Shape& weights) const;
  /// For a transposed convolution. Its window slides over the output, so `position` takes a place
  /// in the input and gives one in the output.
  Window transposed_over(const Shape& input, const Shape& weights) const;

  /// Kernel, strides and dilations alone, which no input changes.
  Window of_weights(const Shape& weights) const;

 private:
  enum class AutoPad : uint8_t { explicit_pads, valid, same_upper, same_lower };

  Window of_kernel(const Shape& kernel) const;
  Window slide(Window window, const Shape& input) const;

  AutoPad auto_pad_;
  bool ceil_mode_;
  Shape kernel_;
  Shape strides_;
  Shape dilations_;
  Shape pads_;
  Shape output_padding_;
  Shape output_shape_;
};

}  // namespace tare::internal
