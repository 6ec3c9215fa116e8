#include "tare/tensor.h"

#include <utility>

#include "core/base/check.h"
#include "core/device/host_memory.h"
#include "core/tensor/axes.h"
#include "core/tensor/tensor_factory.h"

namespace tare {

Tensor::Tensor(DataType type, const Shape& shape)
    : Tensor(internal::TensorFactory(internal::host_memory().allocator, Purpose::output)
                 .make(type, shape)) {}

Tensor::Tensor(DataType type, const Shape& shape, void* data, std::shared_ptr<void> owner,
               Device device, Layout layout)
    : shape_(shape),
      element_count_(shape.element_count()),
      data_(data),
      owner_(std::move(owner)),
      device_(device),
      type_(type),
      layout_(layout) {
  TARE_CHECK(size_of(type) != 0, "a tensor needs an element type");
  TARE_CHECK(layout == internal::layout_at_rank(layout, shape.rank()),
             "a channels-last tensor has three or four axes, not the shape {}", shape.to_string());
}

void Tensor::expect_type(DataType type) const {
  TARE_CHECK(type == type_, "expected a tensor of {}, but got {}", name_of(type), name_of(type_));
}

}  // namespace tare
