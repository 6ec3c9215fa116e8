#include "allocators/cuda/driver.h"

namespace tare::internal::cuda {

bool has_virtual_memory(int device) {
  CUdevice handle = 0;
  int supported = 0;
  check(look_up<PFN_cuDeviceGet_v2000>("cuDeviceGet")(&handle, device), "cuDeviceGet");
  check(look_up<PFN_cuDeviceGetAttribute_v2000>("cuDeviceGetAttribute")(
            &supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, handle),
        "cuDeviceGetAttribute");
  return supported != 0;
}

}  // namespace tare::internal::cuda
