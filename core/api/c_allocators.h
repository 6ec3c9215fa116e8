// Puts an allocator that is written in C into the registry.
#pragma once

#include "tare/allocator.h"
#include "tare/c_api.h"

namespace tare::internal {

/// Checks the two fields that every table from C begins with.
void check_c_table(std::string_view noun, uint32_t abi_version, uint32_t struct_size,
                   size_t least_size);

/// Checks the table's version and its fields, and copies it.
[[nodiscard]] Registration register_c_allocator(const tare_allocator& table);

}  // namespace tare::internal
