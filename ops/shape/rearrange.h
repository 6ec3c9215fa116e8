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

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

inline PadMode pad_mode(const Node& node) {
  return node.choice<PadMode>("mode", {"constant", "edge", "reflect", "wrap"});
}

/// For each axis. Negative amounts crop first, and what is kept is then extended.
struct Padding {
  Strides before{};
  Strides after{};
  /// Where the kept part of the input starts, and its size.
  Strides first{};
  Shape kept;

  explicit Padding(Inputs inputs);

  /// The input position for a position of the output, or -1 for the constant.
  int64_t source_of(PadMode mode, int axis, int64_t position) const;
};

}  // namespace tare::internal
