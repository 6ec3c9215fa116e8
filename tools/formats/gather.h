// Puts elements that a file stores in another order into row-major order.
#pragma once

#include "core/tensor/strided_walk.h"
#include "core/tensor/tensor_factory.h"
#include "core/tensor/views.h"

namespace tare::internal {

/// A new tensor of `shape` with the elements that `region` picks from `stored`.
inline Tensor gather(const Tensor& stored, const Region& region, const Shape& shape,
                     const TensorFactory& memory) {
  Tensor tensor = memory.make(stored.type(), shape);
  if (tensor.element_count() > 0) {
    const StridedWalk<2> walk(shape, {strides_of(shape), region.strides});
    visit_by_size(stored.type(), [&]<typename T>() {
      walk.for_each_element(0, tensor.element_count(), [&](const auto& offsets) {
        elements<T>(tensor)[offsets[0]] = elements<T>(stored)[region.offset + offsets[1]];
      });
    });
  }
  return tensor;
}

}  // namespace tare::internal
