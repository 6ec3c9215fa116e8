// Binds what the whole process shares: devices, allocators, strategies and plug-ins.
#include "tare/devices.h"

#include <array>

#include "core/base/byte_size.h"
#include "python/native/bindings.h"
#include "python/native/without_gil.h"
#include "tare/allocator.h"

namespace tare::python {
namespace {

using namespace nb::literals;

std::string name_of_device(const Device& device) { return device.name(); }

nb::object describe_device(std::string_view device) {
  const DeviceInfo info = without_gil([&] { return device_info(Device::parse(device)); });
  return record("free_bytes"_a = info.free_bytes, "total_bytes"_a = info.total_bytes,
                "limit_bytes"_a = info.limit_bytes);
}

void configure(std::string_view device, std::optional<uint64_t> memory_limit,
               std::optional<bool> allow_growth, std::optional<uint64_t> pinned_limit) {
  const ReleasedGil released;
  configure_device(
      Device::parse(device),
      {.memory_limit = memory_limit, .allow_growth = allow_growth, .pinned_limit = pinned_limit});
}

nb::list describe_allocators(std::string_view device) {
  return list_of(without_gil([&] { return explain_allocators(Device::parse(device)); }),
                 [](const AllocatorVerdict& verdict) {
                   return record("name"_a = verdict.name,
                                 "kind"_a = verdict.kind == MemoryKind::host ? "host" : "device",
                                 "priority"_a = verdict.priority, "selected"_a = verdict.selected,
                                 "reason"_a = verdict.reason);
                 });
}

nb::object describe_strategy(const std::string& tpu_address, int num_gpus) {
  constexpr std::array kinds{"cpu", "one_gpu", "mirrored", "tpu"};
  const Strategy strategy = without_gil([&] { return create_strategy(tpu_address, num_gpus); });
  return record("kind"_a = kinds.at(static_cast<size_t>(strategy.kind)),
                "devices"_a = nb::tuple(list_of(strategy.devices, name_of_device)));
}

}  // namespace

void bind_devices(nb::module_& module) {
  module.def("parse_bytes", internal::parse_bytes);
  module.def("list_devices", [] { return list_of(without_gil(list_devices), name_of_device); });
  module.def("device_info", describe_device);
  module.def("configure_device", configure, "device"_a, "memory_limit"_a.none(),
             "allow_growth"_a.none(), "pinned_limit"_a.none());
  module.def("allocators", describe_allocators);
  module.def("create_strategy", describe_strategy);

  nb::class_<Registration>(module, "Registration")
      .def("reset", &Registration::reset, nb::call_guard<ReleasedGil>());
  module.def("load_plugin", load_plugin, nb::call_guard<ReleasedGil>());
}

}  // namespace tare::python
