// Chooses an allocator from the registry, and puts tracking and a pool around it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tare/allocator.h"

namespace tare::internal {

/// An allocator in service. All who select the same entry for a device share one, and its memory
/// goes back when the last of them, and the last buffer, is gone.
struct MemorySource {
  std::string name;
  /// Its statistics are those of the registered allocator, beneath the pool.
  std::shared_ptr<Allocator> allocator;
};

/// The winner among host allocators, or the one called `name`.
MemorySource host_memory(std::string_view name = {});

}  // namespace tare::internal
