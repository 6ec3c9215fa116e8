#include "tare/allocator.h"

namespace tare {

Allocator::~Allocator() = default;

bool Allocator::extend(void* /*end*/, const AllocationRequest& /*request*/) { return false; }

AllocatorTraits Allocator::traits() const { return {}; }

AllocatorStatistics Allocator::statistics() const { return {}; }

void Allocator::trim() {}

}  // namespace tare
