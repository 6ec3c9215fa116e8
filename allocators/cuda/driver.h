// The driver's functions for virtual memory. They are looked up at run time, because linking to
// the driver would keep a program from starting where there is none.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <optional>

namespace tare::internal::cuda {

struct Driver {
  PFN_cuDeviceGet_v2000 device_get = nullptr;
  PFN_cuDeviceGetAttribute_v2000 get_attribute = nullptr;
  PFN_cuMemGetAllocationGranularity_v10020 get_granularity = nullptr;
  PFN_cuMemAddressReserve_v10020 reserve = nullptr;
  PFN_cuMemAddressFree_v10020 unreserve = nullptr;
  PFN_cuMemCreate_v10020 create = nullptr;
  PFN_cuMemRelease_v10020 release = nullptr;
  PFN_cuMemMap_v10020 map = nullptr;
  PFN_cuMemUnmap_v10020 unmap = nullptr;
  PFN_cuMemSetAccess_v10020 set_access = nullptr;

  /// Empty if the driver lacks one of them, or the device has no virtual memory management.
  static std::optional<Driver> for_device(int device);
};

/// Throws OutOfMemory or a device error that names `call`.
void check(CUresult status, const char* call);

}  // namespace tare::internal::cuda
