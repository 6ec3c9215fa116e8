// One run's stream on an accelerator, and the copies between it and the host.
#pragma once

#include <string>
#include <vector>

#include "core/device/open_device.h"
#include "core/graph/node.h"
#include "core/tensor/tensor_factory.h"

namespace tare::internal {

/// Where a session's tensors come from when it runs on an accelerator.
struct DeviceMemory {
  std::shared_ptr<OpenDevice> device;
  /// The device's allocator, under the session's budget.
  std::shared_ptr<Allocator> budgeted;
  std::shared_ptr<Allocator> host;
  /// Page-locked.
  std::shared_ptr<Allocator> staging;
};

/// How a kernel on the device reports bad data, such as an index out of range. The host hears of it
/// at its next wait.
struct Fault {
  int32_t* flag;
  int32_t code;

  /// Kernels run in order, so the first to fail is the one that is reported.
  constexpr void raise() const {
    if (*flag == 0) {
      *flag = code;
    }
  }
};

/// An error that already names its node, which is an earlier one than the node that is running.
class LateError : public Error {
 public:
  using Error::Error;
};

class DeviceQueue {
 public:
  /// Work goes to the caller's `foreign` stream, if that is not null.
  DeviceQueue(const DeviceMemory& memory, Purpose purpose, void* foreign = nullptr);
  DeviceQueue(const DeviceQueue&) = delete;
  DeviceQueue& operator=(const DeviceQueue&) = delete;
  ~DeviceQueue();

  Stream& stream() const { return lease_.stream(); }
  /// For tensors on the device.
  const TensorFactory& memory() const { return device_memory_; }
  TensorFactory memory_for(Purpose purpose) const;

  /// Queues a copy of all of `source`'s bytes. At least one side is on the device.
  void copy(const Tensor& source, Tensor& destination);
  /// These give the tensor itself if it is there already.
  Tensor upload(const Tensor& tensor);
  Tensor download(const Tensor& tensor);

  void wait();
  /// Waits, unless the work is on the caller's stream and the host has no part left in it.
  void finish();

  /// For the node that is running. `message` must be a literal.
  Fault fault(const char* message);

  /// The kernels that have asked for a Fault since the last wait, in order.
  using Checks = std::vector<std::pair<const Node*, const char*>>;
  const Checks& checks() const { return checks_; }
  /// For kernels that a graph runs again, with the Faults that they were first given.
  void add_checks(const Checks& checks);
  /// For kernels that have been captured, and have not run.
  void keep_first_checks(size_t count) { checks_.resize(count); }
  /// What the next kernel to ask will be given.
  Fault next_fault();

  const Node* running_node = nullptr;
  /// The back end may round the inputs of matrix products, in whatever way its device is fast at.
  bool allows_rounding = false;

 private:
  struct Pending {
    /// Host memory that must last until the next wait.
    Tensor held;
    /// If present, `held` is then copied here.
    Tensor destination;
  };

  void copy_through_staging(const Tensor& source, const Tensor& destination,
                            Stream::Direction direction);
  Tensor take_staging(int64_t bytes);

  OpenDevice::Lease lease_;
  std::shared_ptr<Allocator> allocator_;
  Device device_;
  TensorFactory device_memory_;
  TensorFactory host_memory_;
  TensorFactory staging_memory_;
  bool is_foreign_;
  bool is_finished_ = false;
  std::vector<Pending> pending_;
  int64_t staged_bytes_ = 0;
  Tensor fault_flag_;
  /// By code, from 1.
  Checks checks_;
};

inline bool is_on_host(const Tensor& tensor) { return tensor.device().kind == DeviceKind::cpu; }

}  // namespace tare::internal
