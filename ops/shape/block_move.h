// What a strided copy is to do, on any device.
#pragma once

#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// A block of elements, and where it lies in two tensors. `from`'s strides may be 0 or negative.
struct BlockMove {
  /// Its operands are the destination and then the source.
  using Walk = StridedWalk<2>;

  DataType type;
  Shape shape;
  Region from;
  Region to;

  /// All of `source`, broadcast to the destination's shape and put in its layout.
  static BlockMove whole(const Tensor& source, const Tensor& destination) {
    const Shape& shape = destination.shape();
    return {source.type(),
            shape,
            {0, strides_within(source, shape.rank())},
            Region::whole(destination)};
  }

  /// An empty block gives a walk of no elements.
  Walk walk() const {
    return shape.element_count() > 0 ? Walk(shape, {to.strides, from.strides}) : Walk({0}, {});
  }
};

}  // namespace tare::internal
