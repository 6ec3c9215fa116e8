#include "ops/cuda/device_scope.h"

#include <cudaTypedefs.h>

#include <map>
#include <mutex>

namespace tare::internal::cuda {
namespace {

struct Contexts {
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

std::optional<int> device_in_use() {
  Contexts& all = contexts();
  const std::scoped_lock lock(all.mutex);
  return all.by_device.empty() ? std::nullopt : std::optional(all.by_device.begin()->first);
}

DeviceScope::DeviceScope(int device) {
  check(contexts().push(context_of(device)), "cuCtxPushCurrent");
}

DeviceScope::~DeviceScope() {
  CUcontext own = nullptr;
  contexts().pop(&own);
}

}  // namespace tare::internal::cuda
