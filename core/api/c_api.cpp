// The C interface to what the whole process shares: its devices and its registries.
#include "tare/c_api.h"

#include "core/api/c_allocators.h"
#include "core/api/c_boundary.h"
#include "core/base/device_kinds.h"
#include "tare/devices.h"

struct tare_registration {  // NOLINT(readability-identifier-naming): the C API's name.
  tare::Registration entry;
};

namespace {

using namespace tare;
using namespace tare::internal;

Device device_named(const char* name) { return Device::parse(not_null(name, "device")); }

std::optional<bool> allows_growth(int32_t growth) {
  TARE_CHECK(growth >= TARE_GROWTH_DEFAULT && growth <= TARE_GROWTH_OFF,
             "growth is {}; expected one of TARE_GROWTH_*", growth);
  return growth != TARE_GROWTH_DEFAULT ? std::optional(growth == TARE_GROWTH_ON) : std::nullopt;
}

void hand_over(Registration entry, tare_registration** registration) {
  not_null(registration, "registration");
  *registration =
      std::make_unique<tare_registration>(tare_registration{std::move(entry)}).release();
}

}  // namespace

const char* tare_version() { return TARE_VERSION; }

tare_status tare_memory_info(const char* device, uint64_t* free_bytes, uint64_t* total_bytes) {
  return with_status(__func__, [&] {
    not_null(free_bytes, "free_bytes");
    not_null(total_bytes, "total_bytes");
    const DeviceInfo info = device_info(device_named(device));
    *free_bytes = info.free_bytes;
    *total_bytes = info.total_bytes;
  });
}

tare_status tare_gpu_count(int32_t* count) {
  return with_status(__func__, [&] {
    not_null(count, "count");
    *count = static_cast<int32_t>(std::ranges::count(list_devices(), gpu_kind, &Device::kind));
  });
}

tare_status tare_describe_device(const char* device, tare_device_info* info) {
  return with_status(__func__, [&] {
    const DeviceInfo found = device_info(device_named(device));
    tare_device_info result{.simulated = found.simulated ? 1 : 0,
                            .total_bytes = found.total_bytes,
                            .free_bytes = found.free_bytes,
                            .limit_bytes = found.limit_bytes.value_or(0),
                            .held_bytes = found.held_bytes};
    found.description.copy(result.description, sizeof result.description - 1);
    write_result(result, info, "info");
  });
}

tare_status tare_configure_device(const char* device, const tare_device_options* options) {
  return with_status(__func__, [&] {
    const tare_device_options given = read_options(options);
    configure_device(device_named(device), {.memory_limit = unless_zero(given.memory_limit),
                                            .allow_growth = allows_growth(given.growth),
                                            .allocator = or_empty(given.allocator),
                                            .pinned_limit = unless_zero(given.pinned_limit)});
  });
}

tare_status tare_trim() {
  return with_status(__func__, [] { trim(); });
}

tare_status tare_register_allocator(const tare_allocator* allocator,
                                    tare_registration** registration) {
  return with_status(__func__, [&] {
    hand_over(register_c_allocator(not_null(allocator, "allocator")), registration);
  });
}

tare_status tare_load_plugin(const char* library, tare_registration** registration) {
  return with_status(__func__,
                     [&] { hand_over(load_plugin(not_null(library, "library")), registration); });
}

void tare_unregister(tare_registration* registration) {
  const std::unique_ptr<tare_registration> owner(registration);
}

tare_status tare_explain_allocators(const char* device,
                                    void (*visit)(void*, const tare_allocator_verdict*),
                                    void* context) {
  return with_status(__func__, [&] {
    not_null(visit, "visit");
    for (const AllocatorVerdict& found : explain_allocators(device_named(device))) {
      const tare_allocator_verdict verdict{
          .struct_size = sizeof verdict,
          .kind = found.kind == MemoryKind::host ? TARE_MEMORY_HOST : TARE_MEMORY_DEVICE,
          .priority = found.priority,
          .selected = found.selected ? 1 : 0,
          .name = found.name.c_str(),
          .reason = found.reason.c_str()};
      visit(context, &verdict);
    }
  });
}
