#include "ops/cuda/device_scope.h"

#include <cudaTypedefs.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

#include "core/base/check.h"

namespace tare::internal::cuda {
namespace {

/// The process that started CUDA, or 0.
std::atomic<pid_t> starter = 0;
std::atomic<bool> is_exiting = false;

struct Contexts {
  Contexts() { starter = getpid(); }
  /// It is made just after CUDA has started, so at exit it goes just before CUDA does.
  ~Contexts() { is_exiting = true; }

  PFN_cuDeviceGet_v2000 device_get = look_up<decltype(device_get)>("cuDeviceGet");
  PFN_cuDevicePrimaryCtxRetain_v7000 retain = look_up<decltype(retain)>("cuDevicePrimaryCtxRetain");
  PFN_cuCtxPushCurrent_v4000 push = look_up<decltype(push)>("cuCtxPushCurrent");
  PFN_cuCtxPopCurrent_v4000 pop = look_up<decltype(pop)>("cuCtxPopCurrent");

  std::mutex mutex;
  /// Never released, as the runtime's own are not.
  std::map<int, CUcontext> by_device;
};

Contexts& contexts() {
  static Contexts all;
  return all;
}

CUcontext context_of(int device) {
  Contexts& all = contexts();
  const std::scoped_lock lock(all.mutex);
  if (!all.by_device.contains(device)) {
    CUdevice handle = 0;
    CUcontext context = nullptr;
    check(all.device_get(&handle, device), "cuDeviceGet");
    check(all.retain(&context, handle), "cuDevicePrimaryCtxRetain");
    all.by_device.emplace(device, context);
  }
  return all.by_device.at(device);
}

}  // namespace

void start_contexts() {
  const std::scoped_lock lock(contexts().mutex);
  contexts().by_device.clear();
}

const char* obstacle_to_cuda() {
  if (starter != 0 && starter != getpid()) {
    return "CUDA does not work in a process that was forked after it had started; spawn the "
           "process instead";
  }
  return is_exiting ? "CUDA has shut down, since the process is exiting" : nullptr;
}

void expect_no_obstacle() {
  const char* obstacle = obstacle_to_cuda();
  TARE_CHECK_AS(device, obstacle == nullptr, "{}", obstacle);
}

std::optional<int> device_in_use() {
  Contexts& all = contexts();
  const std::scoped_lock lock(all.mutex);
  return all.by_device.empty() ? std::nullopt : std::optional(all.by_device.begin()->first);
}

CaptureMode::CaptureMode(cudaStreamCaptureMode mode) : other_(mode) {
  ignore(cudaThreadExchangeStreamCaptureMode(&other_));
}

CaptureMode::~CaptureMode() { ignore(cudaThreadExchangeStreamCaptureMode(&other_)); }

DeviceScope::DeviceScope(int device) {
  expect_no_obstacle();
  check(contexts().push(context_of(device)), "cuCtxPushCurrent");
  mode_.emplace(cudaStreamCaptureModeRelaxed);  // A runtime call, so it needs the context.
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has made `contexts()`.
DeviceScope::~DeviceScope() {
  mode_.reset();
  CUcontext own = nullptr;
  contexts().pop(&own);
}

Event create_event(int device) {
  const DeviceScope scope(device);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return {event, {device}};
}

OwnedStream create_stream(int device) {
  const DeviceScope scope(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return {stream, {device}};
}

}  // namespace tare::internal::cuda
