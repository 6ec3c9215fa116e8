// Memory for the few tensors that no limit counts, and that so must not reach a registered
// allocator.
#pragma once

#include <memory>

#include "tare/allocator.h"

namespace tare::internal {

/// The C library's heap.
std::shared_ptr<Allocator> process_heap();

}  // namespace tare::internal
