// CUDA graphs, and the wait for a whole device, which must not meet the capture of one.
#pragma once

#include "core/device/backend.h"
#include "ops/cuda/device_scope.h"

namespace tare::internal::cuda {

class CudaGraph final : public LaunchGraph {
 public:
  /// Of all that `queue_work` queues on `stream`. The device must be current.
  CudaGraph(int device, cudaStream_t stream, FunctionRef<void()> queue_work);

  void launch(cudaStream_t stream) const;

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

/// For all streams of the current device, once tare's own captures have ended. CUDA refuses it
/// while the program has a capture of its own under way, and spoils that capture.
cudaError_t wait_for_current_device();

}  // namespace tare::internal::cuda
