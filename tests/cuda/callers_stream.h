// A stream of the program that uses tare, on the thread's current GPU.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "core/base/function_ref.h"

namespace tare::internal {

class CallersStream {
 public:
  CallersStream() {
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), cudaSuccess);
  }
  CallersStream(const CallersStream&) = delete;
  CallersStream& operator=(const CallersStream&) = delete;
  ~CallersStream() { cudaStreamDestroy(stream_); }

  cudaStream_t get() const { return stream_; }

  /// Captures, in the mode that forbids every thread the most, while `meanwhile` runs.
  bool survives_capture(FunctionRef<void()> meanwhile) const {
    EXPECT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    meanwhile();
    cudaGraph_t graph = nullptr;
    return cudaStreamEndCapture(stream_, &graph) == cudaSuccess &&
           cudaGraphDestroy(graph) == cudaSuccess;
  }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace tare::internal
