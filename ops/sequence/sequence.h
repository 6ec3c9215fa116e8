// A sequence in a run. It passes between steps as a handle: an empty tensor of its element type,
// whose owner holds the list. So stages, If and Loop need not know of it, and no tensor is copied.
#pragma once

#include <memory>
#include <span>

#include "core/op/kernel.h"

namespace tare::internal {

class Sequence {
 public:
  static constexpr int64_t longest = int64_t{1} << 22U;

  /// An empty one, which takes room for `capacity` tensors at once.
  Sequence(DataType type, KernelHost& host, int64_t capacity = 0);
  /// It is an error if the handle is an optional that holds nothing.
  Sequence(const Tensor& handle, KernelHost& host);

  /// Each lies wherever it was made, on the host or the device.
  std::span<const Tensor> tensors() const;
  int64_t length() const { return length_; }

  /// In constant time on average. Other handles of the sequence do not see it.
  void append(Tensor tensor);
  void append(std::span<const Tensor> tensors);

  Tensor handle() const;

 private:
  class List;
  struct Holder;

  void move_to_new_list(int64_t capacity);

  DataType type_;
  KernelHost* host_;
  /// The sequence is the start of it. Null if there has been no need for one.
  std::shared_ptr<List> list_;
  int64_t length_ = 0;
};

/// Checks a position, which counts from the end if it is negative. It may be `last` at most.
int64_t resolve_position(int64_t position, int64_t length, int64_t last);

/// The tensor with its values on the host, which waits for them if need be.
Tensor on_the_host(const Tensor& tensor, KernelHost& host);

}  // namespace tare::internal
