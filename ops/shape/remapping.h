// A copy through a table of positions for each axis, on any device: Pad, Tile and nearest Resize.
#pragma once

#include "core/tensor/axes.h"

namespace tare::internal {

/// The axes of the output that have a table, from the outermost in memory. Each table gives an
/// offset in the input for each position, or -1 for the filler. The tables lie one after another.
struct Remapping {
  std::array<int, Shape::max_rank> axes{};
  std::array<int64_t, Shape::max_rank> sizes{};
  Strides input_strides{};
  int rank = 0;
  /// The elements in the innermost axes that map to themselves, and so have no table.
  int64_t block = 1;
  /// Of all the tables.
  int64_t entries = 0;

  /// The two have the same rank and layout. `kept` are the axes that map to themselves.
  Remapping(const Tensor& input, const Tensor& output, const AxisSet& kept)
      : rank(output.shape().rank()) {
    const Strides strides = strides_of(input.shape(), input.layout());
    while (rank > 0 && kept[axis_in_memory(input, rank - 1)]) {
      --rank;
      block *= output.shape()[axis_in_memory(input, rank)];
    }
    for (int place = 0; place < rank; ++place) {
      axes[place] = axis_in_memory(input, place);
      sizes[place] = output.shape()[axes[place]];
      input_strides[place] = strides[axes[place]];
      entries += sizes[place];
    }
  }
};

/// The element at `element` or, if that is null, the low bytes of `bits`.
struct Filler {
  uint64_t bits = 0;
  const void* element = nullptr;
};

}  // namespace tare::internal
