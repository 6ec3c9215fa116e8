// Each device's options, which are set once for the whole process.
#include "tare/devices.h"

#include <map>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "core/base/fork.h"
#include "core/base/log.h"
#include "core/device/delegate_limit.h"
#include "core/device/host_memory.h"
#include "core/device/open_device.h"

namespace tare {
namespace internal {
namespace {

struct Settled {
  DeviceOptions asked;
  uint64_t limit_bytes = 0;
  std::weak_ptr<OpenDevice> open;
};

struct DelegateLimit {
  std::optional<uint64_t> asked;
  std::shared_ptr<Account> account;
};

struct Accelerators {
  RecursiveMutex mutex;
  std::map<std::string, Settled> by_name;
  std::map<std::string, DelegateLimit> delegates;
};

Accelerators& accelerators() {
  static Accelerators all;
  return all;
}

/// Made as the library loads, since a fork in the middle of making it would leave it locked.
[[maybe_unused]] const Accelerators& accelerators_at_load = accelerators();

const char* growth_name(bool grows) { return grows ? "on" : "off"; }

/// The mode that is asked for, which must be that of every device used so far.
bool common_growth(Device device, std::optional<bool> asked) {
  if (accelerators().by_name.empty()) {
    return asked.value_or(true);
  }
  const auto& [name, first] = *accelerators().by_name.begin();
  const bool settled = first.asked.allow_growth == true;
  TARE_CHECK(asked.value_or(settled) == settled,
             "growth cannot be {} for {}: it has been {} since {} was first used, and is the same "
             "on every GPU",
             growth_name(!settled), device.name(), growth_name(settled), name);
  return settled;
}

std::shared_ptr<OpenDevice> open_for_the_first_time(Device device, const DeviceOptions& options) {
  auto open = std::make_shared<OpenDevice>(device, options, std::nullopt);
  accelerators().by_name[device.name()] = {options, open->limit_bytes(), open};
  log_line(fmt::format("{} ({}): limit {}, growth {}, allocator '{}'", device.name(),
                       device_info(device).description, format_bytes(open->limit_bytes()),
                       growth_name(options.allow_growth == true), open->allocator_name()));
  return open;
}

std::vector<std::shared_ptr<OpenDevice>> open_devices() {
  const std::scoped_lock lock(accelerators().mutex);
  std::vector<std::shared_ptr<OpenDevice>> devices;
  for (const auto& [name, settled] : accelerators().by_name) {
    if (std::shared_ptr<OpenDevice> open = settled.open.lock()) {
      devices.push_back(std::move(open));
    }
  }
  return devices;
}

}  // namespace

std::shared_ptr<OpenDevice> open_device(Device device, const DeviceOptions& options) {
  TARE_CHECK(!options.pinned_limit, "pinned_limit is an option of the CPU, not of {}",
             device.name());
  const std::scoped_lock lock(accelerators().mutex);
  DeviceOptions completed = options;
  completed.allow_growth = common_growth(device, options.allow_growth);
  const auto known = accelerators().by_name.find(device.name());
  if (known == accelerators().by_name.end()) {
    return open_for_the_first_time(device, completed);
  }
  Settled& settled = known->second;
  expect_same_limit("the limit of " + device.name(), options.memory_limit,
                    settled.asked.memory_limit, settled.limit_bytes);
  std::shared_ptr<OpenDevice> open = settled.open.lock();
  if (!open) {
    completed.allocator = options.allocator.empty() ? settled.asked.allocator : options.allocator;
    open = std::make_shared<OpenDevice>(device, completed, settled.limit_bytes);
    settled.open = open;
  }
  TARE_CHECK(options.allocator.empty() || options.allocator == open->allocator_name(),
             "{} is in use with allocator '{}', so it cannot take '{}'", device.name(),
             open->allocator_name(), options.allocator);
  return open;
}

std::shared_ptr<Account> delegate_limit(Device device, const DeviceOptions& options) {
  TARE_CHECK(!options.pinned_limit && options.allocator.empty() && options.allow_growth != false,
             "{} allocates by itself as it needs, so its only option is a limit", device.name());
  const std::scoped_lock lock(accelerators().mutex);
  auto& limits = accelerators().delegates;
  const std::string name = "the limit of " + device.name();
  if (!limits.contains(device.name())) {
    const DeviceInfo info = device_info(device);
    const uint64_t bytes =
        std::min(options.memory_limit.value_or(info.free_bytes), info.free_bytes);
    limits[device.name()] = {options.memory_limit, std::make_shared<Account>(bytes, name)};
    log_line(
        fmt::format("{} ({}): limit {}", device.name(), info.description, format_bytes(bytes)));
  }
  const auto& [asked, account] = limits.at(device.name());
  expect_same_limit(name, options.memory_limit, asked, account->limit_bytes().value());
  return account;
}

}  // namespace internal

DeviceInfo configure_device(Device device, const DeviceOptions& options) {
  if (device.kind == DeviceKind::cpu) {
    internal::open_cpu(options);
  } else if (internal::is_delegate(device)) {
    internal::delegate_limit(device, options);
  } else {
    internal::open_device(device, options);
  }
  return device_info(device);
}

DeviceInfo device_info(Device device) {
  if (device.kind == DeviceKind::cpu) {
    return internal::describe_cpu();
  }
  DeviceInfo info = internal::backend_for(device)->describe(device.index);
  auto& [mutex, by_name, delegates] = internal::accelerators();
  const std::scoped_lock lock(mutex);
  if (const auto known = delegates.find(device.name()); known != delegates.end()) {
    info.limit_bytes = known->second.account->limit_bytes();
    info.held_bytes = known->second.account->statistics().used_bytes;
  }
  if (const auto known = by_name.find(device.name()); known != by_name.end()) {
    info.limit_bytes = known->second.limit_bytes;
    const std::shared_ptr<internal::OpenDevice> open = known->second.open.lock();
    info.held_bytes = open ? open->allocator()->statistics().used_bytes : 0;
  }
  return info;
}

void trim() {
  for (const auto& open : internal::open_devices()) {
    open->allocator()->trim();
  }
  for (const internal::MemorySource& source : internal::host_memory_in_service()) {
    source.allocator->trim();
  }
}

void reset() {
  const std::scoped_lock lock(internal::accelerators().mutex);
  const auto devices = internal::open_devices();
  TARE_CHECK(devices.empty(), "cannot reset: a session or a tensor still uses {}",
             devices.front()->device().name());
  const auto sources = internal::host_memory_in_service();
  TARE_CHECK(sources.empty(), "cannot reset: a session or a tensor still uses allocator '{}'",
             sources.front().name);
  internal::accelerators().by_name.clear();
  internal::accelerators().delegates.clear();
  internal::forget_cpu_options();
  internal::disable_backends();
}

}  // namespace tare
