// Brings each of a session's weights to where it stays: memory of its own, another session's, the
// pages of a cache, or a file to be streamed from.
#pragma once

#include "core/plan/planner.h"
#include "core/run/session_memory.h"
#include "core/weights/shared_weights.h"
#include "core/weights/weight_cache.h"

namespace tare::internal {

class LoadingStore final : public WeightStore {
 public:
  /// `file` has been laid out for the choice's weights, and must outlive the kernels.
  LoadingStore(const SessionOptions& options, const Planner::Choice& choice,
               const SessionMemory& memory, WeightFile& file, ThreadPool& threads);

  Tensor load(ValueId id, const Constant& constant, Side side) override;
  ReadPart leave_in_file(ValueId id, const Constant& constant) override;
  std::shared_ptr<const Delegate> delegate() const override { return memory_.delegate(); }
  /// Call it after the last weight.
  void finish(Executable& executable);

 private:
  Tensor on_host(ValueId id, const Constant& constant);
  Tensor shared_or_own(Tensor weight);
  Tensor uploaded(const Tensor& tensor);
  /// It counts against the budget as if the session had allocated it.
  Tensor counted(const Tensor& tensor) const;

  const SessionMemory& memory_;
  TensorFactory host_memory_;
  WeightFile& file_;
  ThreadPool& threads_;
  ValueSet streamed_;
  bool maps_;
  /// One that may come to stream a weight must be able to free it.
  bool offers_;
  std::optional<WeightCache> cache_;
  /// Empty on the CPU.
  std::optional<DeviceQueue> queue_;
  std::vector<std::pair<WeightKey, Tensor>> own_;
  /// The streamed weights of a device, which wait on the host.
  std::map<ValueId, Tensor> waiting_;
};

/// Frees the weights that `fit` streams and the executable still holds. No run may be under way.
void evict(Executable& executable, const Fit& fit, const SessionMemory& memory, WeightFile& file);

}  // namespace tare::internal
