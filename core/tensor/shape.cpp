#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/join.h"
#include "core/tensor/axes.h"

namespace tare {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) {
    push_back(size);
  }
}

void Shape::push_back(int64_t size) {
  TARE_CHECK_SUPPORTED(rank_ < max_rank, "a tensor may have at most {} axes", max_rank);
  sizes_[rank_++] = size;
}

int64_t Shape::element_count() const {
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow.
  constexpr int64_t most = int64_t{1} << 59U;
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : *this) {
    TARE_CHECK(size >= 0, "the shape {} has a negative size", to_string());
    empty = empty || size == 0;
    TARE_CHECK(size == 0 || (!__builtin_mul_overflow(product, size, &product) && product <= most),
               "the shape {} has too many elements", to_string());
  }
  return empty ? 0 : product;
}

std::string Shape::to_string() const {
  return "[" + internal::join(*this, [](int64_t size) { return std::to_string(size); }) + "]";
}

bool Shape::operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

namespace internal {

int resolve_axis(int64_t axis, int rank) {
  TARE_CHECK(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(std::span<const int64_t> axes, int rank) {
  TARE_CHECK_SUPPORTED(rank <= Shape::max_rank, "a tensor may have at most {} axes",
                       Shape::max_rank);
  AxisSet set;
  for (const int64_t axis : axes) {
    const int index = resolve_axis(axis, rank);
    TARE_CHECK(!set[index], "axis {} is named twice", axis);
    set[index] = true;
  }
  return set;
}

Shape sub_shape(const Shape& shape, int first, int last) {
  return Shape(std::span(shape.begin() + first, shape.begin() + last));
}

Shape concatenate(Shape front, const Shape& back) {
  for (const int64_t size : back) {
    front.push_back(size);
  }
  return front;
}

int64_t count_between(const Shape& shape, int first, int last) {
  int64_t count = 1;
  for (int axis = first; axis < last; ++axis) {
    count *= shape[axis];
  }
  return count;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  const int lead = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& size = result[lead + axis];
    TARE_CHECK(size == shorter[axis] || size == 1 || shorter[axis] == 1,
               "the shapes {} and {} do not broadcast", a.to_string(), b.to_string());
    size = size == 1 ? shorter[axis] : size;
  }
  return result;
}

Strides strides_of(const Shape& shape, Layout layout) {
  if (layout == Layout::tokens_first) {
    return {shape[1] * shape[3], shape[3], shape[0] * shape[1] * shape[3], 1};
  }
  const bool is_last = layout == Layout::channels_last;
  Strides strides{};
  int64_t stride = is_last ? shape[1] : 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = is_last && axis == 1 ? 1 : stride;
    stride *= is_last && axis == 1 ? 1 : shape[axis];
  }
  return strides;
}

bool is_same_memory(const Tensor& tensor, const Tensor& reshaped) {
  const auto is_in_order = [](const Tensor& either) {
    const Shape& shape = either.shape();
    return either.layout() == Layout::row_major || shape[1] == 1 ||
           count_between(shape, 2, shape.rank()) == 1;
  };
  if (is_in_order(tensor) || is_in_order(reshaped)) {
    return is_in_order(tensor) && is_in_order(reshaped);
  }
  return sub_shape(tensor.shape(), 0, 2) == sub_shape(reshaped.shape(), 0, 2);
}

bool is_same_memory(const Tensor& tensor, const Tensor& permuted, std::span<const int64_t> order) {
  const Strides before = strides_of(tensor.shape(), tensor.layout());
  const Strides after = strides_of(permuted.shape(), permuted.layout());
  const int rank = permuted.shape().rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (permuted.shape()[axis] > 1 && after[axis] != before[resolve_axis(order[axis], rank)]) {
      return false;
    }
  }
  return true;
}

Strides broadcast_strides(const Shape& shape, Layout layout, int rank) {
  const Strides own = strides_of(shape, layout);
  Strides strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[rank - shape.rank() + axis] = shape[axis] == 1 ? 0 : own[axis];
  }
  return strides;
}

}  // namespace internal
}  // namespace tare
