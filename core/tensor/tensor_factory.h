// Makes tensors from an allocator.
#pragma once

#include <memory>

#include "tare/allocator.h"
#include "tare/tensor.h"

namespace tare::internal {

class TensorFactory {
 public:
  /// `stream` is the one whose work will use a device's tensors.
  TensorFactory(std::shared_ptr<Allocator> allocator, Purpose purpose, Device device = {},
                void* stream = nullptr);

  /// Uninitialised. An empty tensor takes no memory, and its data is null.
  Tensor make(DataType type, const Shape& shape, Layout layout = Layout::row_major) const;
  /// A host tensor with bytes of its own.
  Tensor copy(const Tensor& source) const;

 private:
  std::shared_ptr<Allocator> allocator_;
  Purpose purpose_;
  Device device_;
  void* stream_;
  uint64_t alignment_;
};

}  // namespace tare::internal
