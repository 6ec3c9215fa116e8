// Puts an allocator that is written in C into the registry.
#pragma once

#include "tare/allocator.h"
#include "tare/c_api.h"

namespace tare::internal {

/// Checks the table's version and its fields, and copies it.
[[nodiscard]] Registration register_c_allocator(const tare_allocator* given);

}  // namespace tare::internal
