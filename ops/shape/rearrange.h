// Where Transpose, Slice and Pad find their elements, for their shape rules and their kernels.
#pragma once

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

Selection transposed_selection(const Node& node, const Tensor& input);
Selection sliced_selection(Inputs inputs);

/// For each axis. A negative amount crops.
struct Padding {
  Strides before{};
  Strides after{};

  explicit Padding(Inputs inputs);
};

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

inline PadMode pad_mode(const Node& node) {
  return node.choice<PadMode>("mode", {"constant", "edge", "reflect", "wrap"});
}

}  // namespace tare::internal
