// Where a model's constants go as it loads: into memory, or for a plan nowhere.
#pragma once

#include "core/op/delegate.h"
#include "core/op/device_queue.h"
#include "core/op/kernel.h"

namespace tare::internal {

enum class Side : uint8_t { either, host, device };

/// On an accelerator, shape arithmetic on tensors of up to this many elements runs on the host.
inline constexpr int64_t small_elements = 1024;

class WeightStore {
 public:
  virtual ~WeightStore() = default;

  /// `id` is none for a tensor attribute and for an input's default.
  virtual Tensor load(ValueId id, const Constant& constant, Side side) = 0;
  /// See Preparation::leave_in_file.
  virtual ReadPart leave_in_file(ValueId id, const Constant& constant) = 0;
  /// Null unless the device's side is a delegate's.
  virtual std::shared_ptr<const Delegate> delegate() const = 0;
};

/// Gives placeholders, except for the small host tensors that shapes may be computed from.
class PlaceholderStore final : public WeightStore {
 public:
  /// A run computes with constants of up to `small_elements`, so a plan that reads fewer may
  /// differ.
  PlaceholderStore(TensorFactory host_memory, Device device,
                   int64_t most_read_elements = small_elements)
      : host_memory_(std::move(host_memory)),
        device_(device),
        most_read_elements_(most_read_elements) {}

  Tensor load(ValueId /*id*/, const Constant& constant, Side side) override {
    if (side == Side::host && !constant.is_packed &&
        constant.shape.element_count() <= most_read_elements_) {
      return constant.load(host_memory_);
    }
    return {constant.type, constant.shape, nullptr, {}, side == Side::device ? device_ : Device()};
  }
  ReadPart leave_in_file(ValueId /*id*/, const Constant& /*constant*/) override { return {}; }
  std::shared_ptr<const Delegate> delegate() const override { return open_delegate(device_); }

 private:
  TensorFactory host_memory_;
  Device device_;
  int64_t most_read_elements_;
};

}  // namespace tare::internal
