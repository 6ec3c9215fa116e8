#include "core/memory/allocator_registry.h"

#include <map>
#include <mutex>

#include "core/base/priority_registry.h"
#include "core/memory/pool.h"
#include "core/memory/tracking.h"

namespace tare {
namespace internal {
namespace {

using Registry = PriorityRegistry<decltype(AllocatorEntry::create), AllocatorQuery>;

Registry& registry(MemoryKind kind) {
  static Registry host("host allocator", ErrorCode::invalid_argument);
  static Registry device("device allocator", ErrorCode::invalid_argument);
  return kind == MemoryKind::host ? host : device;
}

std::shared_ptr<Allocator> create(const Registry::Entry& entry, const AllocatorQuery& query) {
  std::shared_ptr<Allocator> allocator;
  try {
    allocator = entry.factory(query);
    TARE_CHECK(allocator != nullptr, "its factory returned null");
  } catch (...) {
    rethrow_within(fmt::format("cannot create allocator '{}'", entry.name));
  }
  const AllocatorTraits traits = allocator->traits();
  allocator = std::make_shared<Tracking>(std::move(allocator), entry.name);
  return traits.per_tensor || traits.stream_ordered ? allocator : std::make_shared<Pool>(allocator);
}

}  // namespace

MemorySource host_memory(std::string_view name) {
  static std::mutex mutex;
  static std::map<Registry::EntryPointer, std::weak_ptr<Allocator>> in_service;

  const AllocatorQuery query;
  const Registry::EntryPointer entry = registry(query.kind).select(query, name);
  const std::scoped_lock lock(mutex);
  std::erase_if(in_service, [](const auto& item) { return item.second.expired(); });
  std::shared_ptr<Allocator> allocator = in_service[entry].lock();
  if (!allocator) {
    allocator = create(*entry, query);
    in_service[entry] = allocator;
  }
  return {entry->name, allocator};
}

}  // namespace internal

Registration register_allocator(AllocatorEntry entry) {
  return internal::registry(entry.kind)
      .add({std::move(entry.name), entry.priority, std::move(entry.create),
            std::move(entry.refusal)});
}

}  // namespace tare
