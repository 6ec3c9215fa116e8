// Brings a session's weights into memory.
#pragma once

#include "core/run/session_memory.h"
#include "core/weights/weight_store.h"

namespace tare::internal {

class LoadingStore final : public WeightStore {
 public:
  explicit LoadingStore(const SessionMemory& memory);

  Tensor load(ValueId id, const Constant& constant, Side side) override;
  /// Call it after the last weight.
  void finish();

 private:
  TensorFactory host_memory_;
  /// Empty on the CPU.
  std::optional<DeviceQueue> queue_;
};

}  // namespace tare::internal
