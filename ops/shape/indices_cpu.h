// Reads the indices of a Gather or a Scatter, and checks each one.
#pragma once

#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {

class Indices {
 public:
  explicit Indices(const Tensor& tensor)
      : data_(tensor.data()), wide_(tensor.type() == DataType::int64) {}

  /// The index stored at `position`, for an axis of `size`. A negative one counts from the end.
  int64_t at(int64_t position, int64_t size) const {
    const int64_t index = wide_ ? static_cast<const int64_t*>(data_)[position]
                                : static_cast<const int32_t*>(data_)[position];
    TARE_CHECK(index >= -size && index < size, "index {} is out of range for an axis of size {}",
               index, size);
    return index < 0 ? index + size : index;
  }

  /// Tuple number `tuple` as a row-major position among the axes that have the sizes `axes`.
  int64_t tuple_at(int64_t tuple, const Shape& axes) const {
    int64_t position = 0;
    for (int axis = 0; axis < axes.rank(); ++axis) {
      position = position * axes[axis] + at(tuple * axes.rank() + axis, axes[axis]);
    }
    return position;
  }

 private:
  const void* data_;
  bool wide_;
};

}  // namespace tare::internal
