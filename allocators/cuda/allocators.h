// The registry entries of the CUDA back end's allocators.
#pragma once

#include "tare/allocator.h"

namespace tare::internal::cuda {

/// Page-locked host memory, which wins whenever CUDA is enabled.
AllocatorEntry pinned_entry();
/// Device memory that is mapped page by page into one range of addresses.
AllocatorEntry growth_entry();
/// Device memory from cudaMalloc.
AllocatorEntry blocks_entry();

}  // namespace tare::internal::cuda
