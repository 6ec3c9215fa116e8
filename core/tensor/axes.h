// Arithmetic on shapes, axes and strides.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "tare/tensor.h"

namespace tare::internal {

/// In elements, for each logical axis.
using Strides = std::array<int64_t, Shape::max_rank>;
using AxisSet = std::bitset<Shape::max_rank>;

/// Checks an axis, which counts from the end if it is negative.
int resolve_axis(int64_t axis, int rank);
/// The same for several, none of them repeated.
AxisSet resolve_axes(std::span<const int64_t> axes, int rank);

/// The axes in [first, last).
Shape sub_shape(const Shape& shape, int first, int last);
Shape concatenate(Shape front, const Shape& back);
/// The product of the sizes in [first, last).
int64_t count_between(const Shape& shape, int first, int last);

/// NumPy's rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The logical axis that comes at `place` in memory, counted from the outermost.
inline int axis_in_memory(const Tensor& tensor, int place) {
  if (tensor.layout() == Layout::row_major || place == 0) {
    return place;
  }
  return place + 1 < tensor.shape().rank() ? place + 1 : 1;
}

/// Lines and images can be channels-last. A tensor of another rank is always row-major.
inline Layout layout_at_rank(Layout layout, int rank) {
  return rank == 3 || rank == 4 ? layout : Layout::row_major;
}

/// Whether the same bytes can be both tensors, when the second is the first under another shape.
bool is_same_memory(const Tensor& tensor, const Tensor& reshaped);
/// The same when the second's axes are the first's, in that order.
bool is_same_memory(const Tensor& tensor, const Tensor& permuted, std::span<const int64_t> order);

Strides strides_of(const Shape& shape, Layout layout = Layout::row_major);
/// The strides of a tensor read as if it were broadcast to `rank` axes: 0 where it repeats.
Strides broadcast_strides(const Shape& shape, Layout layout, int rank);

/// Where the elements of a block lie within a tensor, counted in elements.
struct Region {
  int64_t offset = 0;
  Strides strides{};

  static Region whole(const Tensor& tensor) {
    return {0, strides_of(tensor.shape(), tensor.layout())};
  }
};

/// Steps through the parts that a tensor is cut into along an axis, for Concat and Split.
class PartWalker {
 public:
  PartWalker(const Tensor& whole, int64_t axis)
      : place_(Region::whole(whole)), axis_(resolve_axis(axis, whole.shape().rank())) {}

  /// Where the next part lies within the whole.
  Region next(const Tensor& part) {
    const Region region = place_;
    place_.offset += part.shape()[axis_] * place_.strides[axis_];
    return region;
  }

 private:
  Region place_;
  int axis_;
};

/// A row-major shape seen as [outer, length, inner] around one axis.
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;

  AxisSplit(const Shape& shape, int axis)
      : outer(count_between(shape, 0, axis)),
        length(shape[axis]),
        inner(count_between(shape, axis + 1, shape.rank())) {}
};

}  // namespace tare::internal
