#include "core/tensor/tensor_factory.h"

#include <utility>

#include "core/device/device_traits.h"
#include "core/memory/buffer.h"
#include "core/tensor/views.h"

namespace tare::internal {

TensorFactory::TensorFactory(std::shared_ptr<Allocator> allocator, Purpose purpose, Device device,
                             void* stream)
    : allocator_(std::move(allocator)),
      purpose_(purpose),
      device_(device),
      stream_(stream),
      alignment_(traits_of(device.kind).alignment) {}

Tensor TensorFactory::make(DataType type, const Shape& shape, Layout layout) const {
  const uint64_t bytes = static_cast<uint64_t>(shape.element_count()) * size_of(type);
  if (bytes == 0) {
    return {type, shape, nullptr, {}, device_, layout};
  }
  auto buffer = std::make_shared<Buffer>(
      allocator_, AllocationRequest{bytes, alignment_, device_, stream_, purpose_});
  void* data = buffer->data();
  return {type, shape, data, std::move(buffer), device_, layout};
}

Tensor TensorFactory::copy(const Tensor& source) const {
  Tensor tensor = make(source.type(), source.shape(), source.layout());
  copy_bytes(source.data(), source.byte_count(), tensor.data());
  return tensor;
}

}  // namespace tare::internal
