#include "ops/cuda/graph.h"

#include <mutex>
#include <shared_mutex>

namespace tare::internal::cuda {
namespace {

using Recording = Owned<cudaGraph_t, cudaGraphDestroy>;

/// Captures share it. A forked child makes no call to CUDA, and so never meets it.
std::shared_mutex capture_mutex;

Recording record(int device, cudaStream_t stream, FunctionRef<void()> queue_work) {
  const std::shared_lock lock(capture_mutex);
  // Work that allocates or waits then fails, and other threads stay free to do both.
  constexpr cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
  const CaptureMode strict(mode);
  check(cudaStreamBeginCapture(stream, mode), "cudaStreamBeginCapture");
  cudaGraph_t graph = nullptr;
  try {
    queue_work();
  } catch (...) {
    ignore(cudaStreamEndCapture(stream, &graph));
    const Recording unwanted(graph, {device});
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  return {graph, {device}};
}

cudaGraphExec_t instantiate(const Recording& recording) {
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, recording.get(), 0), "cudaGraphInstantiate");
  return executable;
}

}  // namespace

CudaGraph::CudaGraph(int device, cudaStream_t stream, FunctionRef<void()> queue_work)
    : executable_(instantiate(record(device, stream, queue_work)), {device}) {}

void CudaGraph::launch(cudaStream_t stream) const {
  check(cudaGraphLaunch(executable_.get(), stream), "cudaGraphLaunch");
}

cudaError_t wait_for_current_device() {
  const std::scoped_lock lock(capture_mutex);
  return cudaDeviceSynchronize();
}

}  // namespace tare::internal::cuda
