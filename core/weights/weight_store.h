// Where a session's constants go as it loads: into memory, or only onto a plan's tally.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/kernel.h"

namespace tare::internal {

enum class Side : uint8_t { either, host, device };

/// On an accelerator, shape arithmetic on tensors of up to this many elements runs on the host.
inline constexpr int64_t small_elements = 1024;

class WeightStore {
 public:
  virtual ~WeightStore() = default;

  virtual Tensor load(const Constant& constant, Side side) = 0;
  /// Keeps the `count` elements that `write` makes of the constant, and not the constant.
  virtual Tensor pack(const Constant& constant, DataType type, int64_t count, Packer write,
                      Side side) = 0;
};

class LoadingStore final : public WeightStore {
 public:
  /// `device` is null on the CPU.
  LoadingStore(TensorFactory host_memory, DeviceQueue* device)
      : host_memory_(std::move(host_memory)), device_(device) {}

  Tensor load(const Constant& constant, Side side) override;
  Tensor pack(const Constant& constant, DataType type, int64_t count, Packer write,
              Side side) override;

 private:
  Tensor move_to(Side side, const Tensor& tensor);

  TensorFactory host_memory_;
  DeviceQueue* device_;
};

/// What the weights take of the session's device.
struct WeightTally {
  uint64_t bytes = 0;
  /// What aligning each of them adds.
  uint64_t padding_bytes = 0;
  /// The most that is held at once while they load.
  uint64_t loading_bytes = 0;
};

/// Gives placeholders, except for the small host tensors that shapes may be computed from.
class CountingStore final : public WeightStore {
 public:
  /// `resident_bytes` are those that the passes have left in the session's budget. A run
  /// computes with constants of up to `small_elements`, so a plan that reads fewer may differ.
  CountingStore(TensorFactory host_memory, Device device, uint64_t resident_bytes,
                int64_t most_read_elements = small_elements)
      : host_memory_(std::move(host_memory)),
        device_(device),
        held_bytes_(resident_bytes),
        most_read_elements_(most_read_elements) {}

  Tensor load(const Constant& constant, Side side) override;
  Tensor pack(const Constant& constant, DataType type, int64_t count, Packer write,
              Side side) override;

  const WeightTally& tally() const { return tally_; }

 private:
  Tensor count(const Constant& kept, Side side);

  TensorFactory host_memory_;
  Device device_;
  uint64_t held_bytes_;
  int64_t most_read_elements_;
  WeightTally tally_;
};

}  // namespace tare::internal
