// A tensor that a Loop makes longer at each trip, without copying what it has each time.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

class GrowingTensor {
 public:
  explicit GrowingTensor(KernelHost& host) : host_(&host) {}

  bool has_parts() const { return has_parts_; }

  /// Joins `part` on along axis 0. Room is made for `more_parts` others like it, if it can be had.
  void append(const Tensor& part, int64_t more_parts);

  /// The whole, in memory of exactly its size.
  Tensor finish() const;

 private:
  /// On the session's device.
  const TensorFactory& memory() const;
  void copy(const Tensor& source, Tensor destination) const;
  void reserve(DataType type, int64_t needed, int64_t wanted);

  KernelHost* host_;
  bool has_parts_ = false;
  Shape shape_;
  /// One axis; its length is the capacity.
  Tensor storage_;
};

}  // namespace tare::internal
