// An operand as a product reads it, through a Transpose that has been merged away.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/base/check.h"
#include "core/graph/node.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// The attribute, or else the axes in order.
inline Integers order_of_axes(const Node& node, std::string_view key, int rank) {
  Integers in_order(rank);
  std::iota(in_order.begin(), in_order.end(), 0);
  Integers order = node.attribute(key, in_order);
  TARE_CHECK(std::ranges::is_permutation(order, in_order), "its {} does not order {} axes", key,
             rank);
  return order;
}

struct Transposed {
  Shape shape;
  Strides strides{};

  Transposed() = default;
  Transposed(const Shape& stored, const Integers& order, Layout layout = Layout::row_major) {
    const Strides steps = strides_of(stored, layout);
    for (const int64_t axis : order) {
      strides[shape.rank()] = steps[axis];
      shape.push_back(stored[static_cast<int>(axis)]);
    }
  }

  Transposed(const Node& node, std::string_view key, const Tensor& stored)
      : Transposed(stored.shape(), order_of_axes(node, key, stored.shape().rank()),
                   stored.layout()) {}

  /// As if it were broadcast to `rank` axes.
  Strides strides_among(int rank) const {
    Strides aligned{};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      aligned[rank - shape.rank() + axis] = shape[axis] == 1 ? 0 : strides[axis];
    }
    return aligned;
  }
};

}  // namespace tare::internal
