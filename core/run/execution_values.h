// The tensors of one run, by value. On an accelerator each can be had on either side.
#pragma once

#include "core/plan/weights.h"

namespace tare::internal {

class ExecutionValues {
 public:
  /// `device` is null on the CPU.
  ExecutionValues(const ValueTable& constants, DeviceQueue* device)
      : constants_(constants),
        computed_(constants.tensors.size(), device != nullptr),
        device_(device) {}

  /// Where it was made.
  const Tensor& operator[](ValueId id) const {
    return is_present(constants_.tensors[id]) ? constants_.tensors[id] : computed_.tensors[id];
  }

  /// The tensor or a finished copy of it, whichever is on the host; or null.
  const Tensor* find_on_host(ValueId id) const;

  /// Copies it across if need be, and keeps the copy. One for the host has its values only after
  /// `await_downloads`.
  const Tensor& on(Side side, ValueId id);
  void await_downloads();

  void set(ValueId id, Tensor tensor) { computed_.tensors[id] = std::move(tensor); }
  /// Saves a download of what has just been uploaded.
  void set_host_copy(ValueId id, Tensor tensor) { computed_.mirrors[id] = std::move(tensor); }
  void release(ValueId id);

 private:
  const ValueTable& constants_;
  ValueTable computed_;
  DeviceQueue* device_;
  bool is_downloading_ = false;
};

}  // namespace tare::internal
