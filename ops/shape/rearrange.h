// Where Transpose, Slice and Pad find their elements, for their shape rules and their kernels.
#pragma once

#include <algorithm>
#include <optional>

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// An output that is a strided selection from the first input. Offsets count elements.
struct Selection {
  Shape shape;
  int64_t offset = 0;
  Strides strides{};
};

/// Caffe2's transposes, which move the channels at any rank and so have no `perm`.
inline constexpr const char* to_channels_first = "org.pytorch._caffe2.NHWC2NCHW";
inline constexpr const char* to_channels_last = "org.pytorch._caffe2.NCHW2NHWC";

Selection transposed_selection(const Node& node, const Tensor& input);
Selection sliced_selection(Inputs inputs);

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

inline PadMode pad_mode(const Node& node) {
  return node.choice<PadMode>("mode", {"constant", "edge", "reflect", "wrap"});
}

/// For each axis. Negative amounts crop first, and what is kept is then extended.
struct Padding {
  PadMode mode;
  Strides before{};
  Strides after{};
  /// Where the kept part of the input starts, and its size.
  Strides first{};
  Strides kept{};

  Padding(PadMode pad_mode, Inputs inputs);

  bool keeps(int axis) const { return before[axis] == 0 && after[axis] == 0; }

  /// The input position for a position of the output, or -1 for the constant.
  constexpr int64_t source_of(int axis, int64_t position) const {
    const int64_t size = kept[axis];
    position -= std::max<int64_t>(before[axis], 0);
    if (position >= 0 && position < size) {
      return first[axis] + position;
    }
    if (mode == PadMode::constant) {
      return -1;
    }
    if (mode == PadMode::edge || size == 1) {
      return first[axis] + std::min(std::max<int64_t>(position, 0), size - 1);
    }
    const int64_t period = mode == PadMode::wrap ? size : 2 * (size - 1);
    const int64_t phase = (position % period + period) % period;
    return first[axis] + (phase < size ? phase : period - phase);
  }
};

/// Which input holds Pad's constant; none if it is zero.
inline std::optional<size_t> pad_constant_input(Inputs inputs) {
  constexpr size_t position = 2;
  return inputs.has(position) && inputs[position].element_count() == 1 ? std::optional(position)
                                                                       : std::nullopt;
}

}  // namespace tare::internal
