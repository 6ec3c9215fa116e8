// Makes tensors from an allocator.
#pragma once

#include <memory>
#include <utility>

#include "tare/allocator.h"
#include "tare/tensor.h"

namespace tare::internal {

/// A cache line; on a GPU, what cudaMalloc gives and cuBLAS expects.
constexpr uint64_t tensor_alignment(Device device) {
  return device.kind == DeviceKind::cpu ? 64 : 256;
}

class TensorFactory {
 public:
  /// `stream` is the one whose work will use a device's tensors.
  TensorFactory(std::shared_ptr<Allocator> allocator, Purpose purpose, Device device = {},
                void* stream = nullptr)
      : allocator_(std::move(allocator)), purpose_(purpose), device_(device), stream_(stream) {}

  /// Uninitialised. An empty tensor takes no memory, and its data is null.
  Tensor make(DataType type, const Shape& shape, Layout layout = Layout::row_major) const;
  /// A host tensor with bytes of its own.
  Tensor copy(const Tensor& source) const;

 private:
  std::shared_ptr<Allocator> allocator_;
  Purpose purpose_;
  Device device_;
  void* stream_;
};

}  // namespace tare::internal
