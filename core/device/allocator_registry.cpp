#include "core/device/allocator_registry.h"

#include "core/base/device_kinds.h"
#include "core/device/backend.h"
#include "core/memory/tracking.h"

namespace tare {
namespace internal {

AllocatorRegistry& allocator_registry(MemoryKind kind) {
  static AllocatorRegistry host("host allocator", ErrorCode::invalid_argument);
  static AllocatorRegistry device("device allocator", ErrorCode::invalid_argument);
  return kind == MemoryKind::host ? host : device;
}

AllocatorQuery query_for(MemoryKind kind, Device device) {
  device = tensor_device(device);
  const int node =
      device.kind == DeviceKind::cpu ? -1 : backend_for(device)->describe(device.index).numa_node;
  return {kind, device, is_enabled(gpu_kind), node};
}

std::string_view forced_for(MemoryKind kind, Device device, std::string_view forced) {
  const auto entries = allocator_registry(MemoryKind::device).entries();
  const bool is_for_device =
      tensor_device(device).kind != DeviceKind::cpu &&
      std::ranges::count(entries, forced, &AllocatorRegistry::Entry::name) > 0;
  return is_for_device == (kind == MemoryKind::device) ? forced : std::string_view();
}

std::shared_ptr<Allocator> create_bare_allocator(const AllocatorRegistry::Entry& entry,
                                                 const AllocatorQuery& query) {
  try {
    TARE_CHECK(entry.factory != nullptr, "it has no factory");
    std::shared_ptr<Allocator> allocator = entry.factory(query);
    TARE_CHECK(allocator != nullptr, "its factory returned null");
    return allocator;
  } catch (...) {
    rethrow_within(fmt::format("cannot create allocator '{}'", entry.name));
  }
}

std::shared_ptr<Allocator> create_allocator(const AllocatorRegistry::Entry& entry,
                                            const AllocatorQuery& query) {
  return std::make_shared<Tracking>(create_bare_allocator(entry, query), entry.name);
}

}  // namespace internal

Registration register_allocator(AllocatorEntry entry) {
  return internal::allocator_registry(entry.kind)
      .add({std::move(entry.name), entry.priority, std::move(entry.create),
            std::move(entry.refusal)});
}

std::vector<AllocatorVerdict> explain_allocators(Device device, const std::string& forced) {
  std::vector<AllocatorVerdict> verdicts;
  for (const MemoryKind kind : {MemoryKind::host, MemoryKind::device}) {
    if (kind == MemoryKind::device && internal::tensor_device(device).kind == DeviceKind::cpu) {
      break;
    }
    const AllocatorQuery query = internal::query_for(kind, device);
    for (auto& [entry, selected, reason] : internal::allocator_registry(kind).explain(
             query, internal::forced_for(kind, device, forced))) {
      verdicts.push_back({entry->name, kind, entry->priority, selected, std::move(reason)});
    }
  }
  return verdicts;
}

}  // namespace tare
