// The host allocator that always serves: pages straight from the operating system.
#pragma once

#include "tare/allocator.h"

namespace tare::internal {

/// Whole pages are mapped and unmapped, so that freeing them lowers the resident size at once.
/// Other requests go to the C library.
class SystemAllocator : public Allocator {
 public:
  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorTraits traits() const override;

 protected:
  static bool is_whole_pages(const AllocationRequest& request);
};

}  // namespace tare::internal
