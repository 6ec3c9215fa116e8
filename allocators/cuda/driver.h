// The driver's functions for virtual memory.
#pragma once

#include <cudaTypedefs.h>

#include "ops/cuda/runtime.h"

namespace tare::internal::cuda {

struct Driver {
  PFN_cuMemGetAllocationGranularity_v10020 get_granularity =
      look_up<decltype(get_granularity)>("cuMemGetAllocationGranularity");
  PFN_cuMemAddressReserve_v10020 reserve = look_up<decltype(reserve)>("cuMemAddressReserve");
  PFN_cuMemAddressFree_v10020 unreserve = look_up<decltype(unreserve)>("cuMemAddressFree");
  PFN_cuMemCreate_v10020 create = look_up<decltype(create)>("cuMemCreate");
  PFN_cuMemRelease_v10020 release = look_up<decltype(release)>("cuMemRelease");
  PFN_cuMemMap_v10020 map = look_up<decltype(map)>("cuMemMap");
  PFN_cuMemUnmap_v10020 unmap = look_up<decltype(unmap)>("cuMemUnmap");
  PFN_cuMemSetAccess_v10020 set_access = look_up<decltype(set_access)>("cuMemSetAccess");
};

bool has_virtual_memory(int device);

}  // namespace tare::internal::cuda
