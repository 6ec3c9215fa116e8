// Selects a GPU for tare's own calls, and leaves no trace of that on the caller's thread.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>

#include "ops/cuda/runtime.h"

namespace tare::internal::cuda {

/// Call once a device has answered, and before anything else here. No GPU is in use after it.
void start_contexts();

/// Why this process can no longer call CUDA, or null if it can.
const char* obstacle_to_cuda();
/// Throws that, as a DeviceScope does.
void expect_no_obstacle();

/// One that has had a DeviceScope since `start_contexts`. Using any other would cost its context,
/// which takes half a gigabyte of it.
std::optional<int> device_in_use();

/// Says, while it lives, which captures keep this thread from allocating, freeing and waiting.
class CaptureMode {
 public:
  explicit CaptureMode(cudaStreamCaptureMode mode);
  CaptureMode(const CaptureMode&) = delete;
  CaptureMode& operator=(const CaptureMode&) = delete;
  ~CaptureMode();

 private:
  cudaStreamCaptureMode other_;
};

/// Makes a device the thread's current one while it lives. It pushes the device's context, because
/// cudaSetDevice cannot be undone: going back to a new thread's device would open GPU 0.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  /// Relaxed, since tare's memory and streams have no part in the program's own captures.
  std::optional<CaptureMode> mode_;
};

/// Runs `release` with the device current, or not at all if it cannot be made so.
template <typename Release>
void release_on(int device, const Release& release) noexcept {
  try {
    const DeviceScope scope(device);
    release();
  } catch (const std::exception&) {
    return;  // What is left goes with the process.
  }
}

template <typename Handle, auto destroy>
struct DestroyOn {
  int device = 0;

  void operator()(Handle handle) const noexcept {
    release_on(device, [handle] { ignore(destroy(handle)); });
  }
};

/// An object of CUDA's, such as a stream, that belongs to one device.
template <typename Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyOn<Handle, destroy>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

/// One with no timing, which is cheap to record.
Event create_event(int device);
/// One that does not wait for the default stream.
OwnedStream create_stream(int device);

}  // namespace tare::internal::cuda
