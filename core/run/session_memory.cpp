#include "core/run/session_memory.h"

#include "core/device/allocator_registry.h"
#include "core/device/delegate_limit.h"
#include "core/memory/pool.h"
#include "core/memory/process_heap.h"
#include "core/run/cache_memory.h"

namespace tare::internal {

SessionMemory::SessionMemory(const SessionOptions& options)
    : source_(host_memory(options.device, options.allocator)),
      unbudgeted_(process_heap()),
      host_(source_.allocator),
      delegate_(open_delegate(options.device)) {
  const bool on_cpu = options.device.kind == DeviceKind::cpu;
  uint64_t device_limit = 0;
  if (on_cpu) {
    cpu_limit_ = open_cpu();
    const uint64_t capacity = host_->traits().capacity_bytes;
    device_limit = cpu_limit_->limit_bytes().value();
    device_limit = capacity != 0 ? std::min(device_limit, capacity) : device_limit;
  } else if (delegate_) {
    device_limit = delegate_limit(options.device)->limit_bytes().value();
  } else {
    const std::string forced(forced_for(MemoryKind::device, options.device, options.allocator));
    device_ = {.device = open_device(options.device, {.allocator = forced}),
               .host = host_,
               .staging = transfer_memory(options.device, options.allocator).allocator};
    device_limit = device_.device->limit_bytes();
  }
  // A budget above the device's limit would not be the real one.
  limit_bytes_ = std::min(options.memory_limit.value_or(device_limit), device_limit);
  budget_ = std::make_shared<Account>(
      options.memory_limit ? std::optional(limit_bytes_) : std::nullopt, "the session's budget");
  if (on_cpu) {
    host_ = within_budget(host_);
  } else if (delegate_) {
    delegate_->draw_on({budget_, delegate_limit(options.device)});
  } else {
    device_.budgeted = within_budget(device_.device->allocator());
  }
}

std::shared_ptr<Allocator> SessionMemory::within_budget(std::shared_ptr<Allocator> shared) {
  pool_ = std::dynamic_pointer_cast<Pool>(shared);
  if (pool_ && budget_->limit_bytes()) {
    const auto charged = std::make_shared<Account>(limit_bytes_, "the session's budget");
    const auto ceiling = [charged] {
      return *charged->limit_bytes() - charged->statistics().used_bytes;
    };
    if (const std::shared_ptr<Pool> own = Pool::branch(pool_, ceiling)) {
      shared = pool_ = own;
      charged_ = charged;
    }
  }
  if (cpu_limit_) {
    shared = std::make_shared<Limit>(shared, cpu_limit_);
  }
  return std::make_shared<Limit>(shared, budget_);
}

SessionMemory::~SessionMemory() {
  if (charged_) {
    pool_->stop_caching();  // Outputs may keep it alive, but nothing will ask it again.
  }
  delegate_.reset();  // Other sessions may share the programs that it has compiled.
  try {
    trim();
  } catch (const std::exception&) {
    return;  // A user's allocator could not trim, and keeps its cache.
  }
}

bool SessionMemory::allows_arenas() const {
  return !(device_.device ? device_.budgeted : host_)->traits().per_tensor;
}

uint64_t SessionMemory::room_for_runs() const {
  if (budget_->limit_bytes()) {
    return limit_bytes_;
  }
  Device device = device_.device ? device_.device->device() : Device();
  device = delegate_ ? delegate_->device() : device;
  return std::min(limit_bytes_, device_info(device).free_bytes + usage().used_bytes);
}

MemoryUsage SessionMemory::usage() const {
  const AllocatorStatistics statistics = budget_->statistics();
  return {statistics.used_bytes, statistics.peak_bytes, budget_->limit_bytes()};
}

const void* SessionMemory::home() const {
  return device_.device ? static_cast<const void*>(device_.device.get()) : source_.allocator.get();
}

AllocatorStatistics SessionMemory::upstream_statistics() const {
  return (device_.device ? device_.budgeted : host_)->statistics();
}

void SessionMemory::trim() const {
  for (const auto& allocator : {host_, device_.budgeted, device_.staging}) {
    if (allocator) {
      allocator->trim();
    }
  }
  if (delegate_) {
    delegate_->trim();
  }
}

uint64_t SessionMemory::refusals_with_slack() const {
  return pool_ ? pool_->refusals_with_slack() : 0;
}

std::list<Account::Charge> SessionMemory::charge(const TensorMap& tensors) const {
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    const bool is_copied = !is_on_host(tensor) && tensor.type() == DataType::boolean;
    const bool is_counted = is_copied || is_grown_cache(tensor);
    bytes += is_on_host(tensor) == (cpu_limit_ != nullptr) && !is_counted ? tensor.byte_count() : 0;
  }
  std::list<Account::Charge> charges;
  for (Account* account : {budget_.get(), cpu_limit_.get(), charged_.get()}) {
    if (account != nullptr) {
      charges.emplace_back(*account, bytes);
    }
  }
  return charges;
}

std::shared_ptr<void> SessionMemory::charge_for_weights(uint64_t bytes) const {
  struct Charges {
    std::array<std::shared_ptr<Account>, 2> accounts;
    std::list<Account::Charge> charges;
  };
  const auto held = std::make_shared<Charges>();
  held->accounts = {budget_, charged_};
  for (const std::shared_ptr<Account>& account : held->accounts) {
    if (account) {
      held->charges.emplace_back(*account, bytes, Purpose::weights);
    }
  }
  return held;
}

}  // namespace tare::internal
