// The input tensors of one node.
#pragma once

#include <span>

#include "tare/tensor.h"

namespace tare::internal {

/// An input that the node leaves out is null.
class Inputs {
 public:
  explicit Inputs(std::span<const Tensor* const> tensors) : tensors_(tensors) {}

  size_t size() const { return tensors_.size(); }
  bool has(size_t index) const { return find(index) != nullptr; }
  const Tensor* find(size_t index) const { return index < size() ? tensors_[index] : nullptr; }
  const Tensor& operator[](size_t index) const { return *tensors_[index]; }

 private:
  std::span<const Tensor* const> tensors_;
};

}  // namespace tare::internal
