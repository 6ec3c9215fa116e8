#include "core/device/host_memory.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <map>

#include "core/base/byte_size.h"
#include "core/base/fork.h"
#include "core/base/machine.h"
#include "core/device/allocator_registry.h"
#include "core/memory/pinned_cap.h"
#include "core/memory/pool.h"

namespace tare::internal {
namespace {

using EntryPointer = AllocatorRegistry::EntryPointer;

constexpr uint64_t unlimited = std::numeric_limits<uint64_t>::max();

struct Host {
  /// Recursive, so that a user's factory may make tensors or ask about devices.
  RecursiveMutex mutex;
  /// An allocator keeps its entry alive, and nothing else here does.
  std::map<std::pair<const EntryPointer::element_type*, int>, std::weak_ptr<Allocator>> in_service;
  DeviceOptions asked;
  /// Null until the first use of each.
  std::shared_ptr<Account> limit;
  std::shared_ptr<Account> pinned_cap;
  /// The limit again, for pools, which must not take the lock.
  std::atomic<uint64_t> ceiling = unlimited;
};

Host& host() {
  static Host state;
  return state;
}

/// Made as the library loads, since a fork in the middle of making it would leave it locked.
[[maybe_unused]] const Host& host_at_load = host();

std::shared_ptr<Account> pinned_cap(std::optional<uint64_t> asked = {}) {
  if (!host().pinned_cap) {
    host().asked.pinned_limit = asked;
    const uint64_t usable = usable_memory_bytes();
    host().pinned_cap = std::make_shared<Account>(std::min(asked.value_or(usable / 4), usable),
                                                  "the cap on pinned memory");
  }
  return host().pinned_cap;
}

std::shared_ptr<Allocator> put_in_service(const EntryPointer& entry, const AllocatorQuery& query);

/// The best allocator that can serve, among those that `accepts` takes once they are made.
template <typename Accepts>
MemorySource best_where(const AllocatorQuery& query, const char* wanted, const Accepts& accepts) {
  for (const EntryPointer& entry : allocator_registry(MemoryKind::host).entries()) {
    if (!entry->refusal || !entry->refusal(query)) {
      if (const std::shared_ptr<Allocator> allocator = put_in_service(entry, query);
          accepts(allocator->traits())) {
        return {entry->name, allocator};
      }
    }
  }
  fail(ErrorCode::invalid_argument, "no host allocator with {} memory can serve", wanted);
}

std::shared_ptr<Allocator> put_in_service(const EntryPointer& entry, const AllocatorQuery& query) {
  const std::scoped_lock lock(host().mutex);
  std::erase_if(host().in_service, [](const auto& item) { return item.second.expired(); });
  const std::pair key(entry.get(), query.numa_node);
  if (std::shared_ptr<Allocator> shared = host().in_service[key].lock()) {
    return shared;
  }
  std::shared_ptr<Allocator> allocator = create_allocator(*entry, query);
  const AllocatorTraits own = allocator->traits();
  PoolOptions options{.ceiling = [most = own.capacity_bytes != 0 ? own.capacity_bytes : unlimited] {
    return std::min(host().ceiling.load(), most);
  }};
  if (own.page_locked) {
    options.soft_ceiling = PinnedCap::share_for_tensors(*pinned_cap());
    allocator = std::make_shared<PinnedCap>(allocator, pinned_cap(), [query] {
      return best_where(query, "pageable",
                        [](const AllocatorTraits& traits) { return !traits.page_locked; })
          .allocator;
    });
  }
  allocator = pooled(allocator, std::move(options));
  allocator = {
      std::make_shared<std::pair<EntryPointer, std::shared_ptr<Allocator>>>(entry, allocator),
      allocator.get()};
  host().in_service[key] = allocator;
  return allocator;
}

}  // namespace

MemorySource host_memory(Device device, std::string_view forced) {
  const AllocatorQuery query = query_for(MemoryKind::host, device);
  const EntryPointer entry =
      allocator_registry(query.kind).select(query, forced_for(query.kind, device, forced));
  return {entry->name, put_in_service(entry, query)};
}

MemorySource transfer_memory(Device device, std::string_view forced) {
  const MemorySource winner = host_memory(device, forced);
  return winner.allocator->traits().page_locked
             ? winner
             : best_where(query_for(MemoryKind::host, device), "page-locked",
                          [](const AllocatorTraits& traits) { return traits.page_locked; });
}

std::shared_ptr<Account> open_cpu(const DeviceOptions& options) {
  Host& state = host();
  const std::scoped_lock lock(state.mutex);
  TARE_CHECK(options.allocator.empty(),
             "the CPU has no device allocator; name a host allocator in a session's options");
  if (options.pinned_limit) {
    const uint64_t cap = *pinned_cap(options.pinned_limit)->limit_bytes();
    expect_same_limit("the cap on pinned memory", options.pinned_limit, state.asked.pinned_limit,
                      cap);
  }
  if (!state.limit) {
    state.asked.memory_limit = options.memory_limit;
    state.ceiling = std::min(options.memory_limit.value_or(unlimited), usable_memory_bytes());
    state.limit = std::make_shared<Account>(state.ceiling, "the limit of cpu");
  }
  expect_same_limit("the limit of cpu", options.memory_limit, state.asked.memory_limit,
                    state.ceiling);
  return state.limit;
}

DeviceInfo describe_cpu() {
  DeviceInfo info{.description = fmt::format("{} cores", usable_cores()),
                  .total_bytes = usable_memory_bytes(),
                  .free_bytes = available_memory_bytes()};
  for (const MemorySource& source : host_memory_in_service()) {
    info.held_bytes += source.allocator->statistics().used_bytes;
  }
  const std::scoped_lock lock(host().mutex);
  info.limit_bytes = host().limit ? host().limit->limit_bytes() : std::nullopt;
  return info;
}

std::vector<MemorySource> host_memory_in_service() {
  const std::scoped_lock lock(host().mutex);
  std::vector<MemorySource> sources;
  for (const auto& [key, weak] : host().in_service) {
    if (std::shared_ptr<Allocator> allocator = weak.lock()) {
      sources.push_back({key.first->name, std::move(allocator)});
    }
  }
  return sources;
}

void forget_cpu_options() {
  Host& state = host();
  const std::scoped_lock lock(state.mutex);
  state.asked = {};
  state.limit = nullptr;
  state.pinned_cap = nullptr;
  state.ceiling = unlimited;
}

void expect_same_limit(std::string_view what, std::optional<uint64_t> asked_now,
                       std::optional<uint64_t> asked_first, uint64_t actual) {
  TARE_CHECK(!asked_now || asked_now == asked_first || asked_now == actual,
             "{} is {} ({} bytes) and is set only once, so it cannot become {} ({} bytes); give "
             "each session a budget of its own, or call reset()",
             what, format_bytes(actual), actual, format_bytes(*asked_now), *asked_now);
}

}  // namespace tare::internal
