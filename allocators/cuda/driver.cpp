#include "allocators/cuda/driver.h"

#include "core/base/check.h"
#include "ops/cuda/runtime.h"

namespace tare::internal::cuda {
namespace {

/// The version whose signatures Driver declares.
constexpr unsigned interface_version = 10020;

template <typename Function>
bool look_up(const char* name, Function& function) {
  void* found = nullptr;
  check(
      cudaGetDriverEntryPointByVersion(name, &found, interface_version, cudaEnableDefault, nullptr),
      "cudaGetDriverEntryPointByVersion");
  function = reinterpret_cast<Function>(found);
  return found != nullptr;
}

}  // namespace

std::optional<Driver> Driver::for_device(int device) {
  const DeviceScope scope(device);
  Driver driver;
  if (!(look_up("cuDeviceGet", driver.device_get) &&
        look_up("cuDeviceGetAttribute", driver.get_attribute) &&
        look_up("cuMemGetAllocationGranularity", driver.get_granularity) &&
        look_up("cuMemAddressReserve", driver.reserve) &&
        look_up("cuMemAddressFree", driver.unreserve) && look_up("cuMemCreate", driver.create) &&
        look_up("cuMemRelease", driver.release) && look_up("cuMemMap", driver.map) &&
        look_up("cuMemUnmap", driver.unmap) && look_up("cuMemSetAccess", driver.set_access))) {
    return std::nullopt;
  }
  CUdevice handle = 0;
  int supported = 0;
  check(driver.device_get(&handle, device), "cuDeviceGet");
  check(driver.get_attribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                             handle),
        "cuDeviceGetAttribute");
  return supported != 0 ? std::optional(driver) : std::nullopt;
}

void check(CUresult status, const char* call) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  TARE_CHECK_AS(device, status == CUDA_SUCCESS, "{} failed with driver error {}", call,
                static_cast<int>(status));
}

}  // namespace tare::internal::cuda
