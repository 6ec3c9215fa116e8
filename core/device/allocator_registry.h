// The registry of allocators: who wins for a device, and why.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/priority_registry.h"
#include "tare/allocator.h"

namespace tare::internal {

using AllocatorRegistry = PriorityRegistry<decltype(AllocatorEntry::create), AllocatorQuery>;

AllocatorRegistry& allocator_registry(MemoryKind kind);

/// Enables an accelerator first, so that its back end's allocators are among the choices.
AllocatorQuery query_for(MemoryKind kind, Device device);

/// `forced` if it is meant for this kind of memory, and else empty. A name means a device allocator
/// if `device` is not the CPU and there is one of that name.
std::string_view forced_for(MemoryKind kind, Device device, std::string_view forced);

std::shared_ptr<Allocator> create_bare_allocator(const AllocatorRegistry::Entry& entry,
                                                 const AllocatorQuery& query);
/// The same, with Tracking around it.
std::shared_ptr<Allocator> create_allocator(const AllocatorRegistry::Entry& entry,
                                            const AllocatorQuery& query);

}  // namespace tare::internal
