// `tare allocators` and `tare devices`.
#include "core/base/byte_size.h"
#include "core/device/backend.h"
#include "tools/commands/commands.h"
#include "tools/commands/json_output.h"
#include "tools/commands/loaded_model.h"

namespace tare::internal {
namespace {

/// So that `pinned` is listed, with its reason, even for the CPU.
void load_cuda_library_if_possible() {
  try {
    load_backend(DeviceKind::cuda);
  } catch (const Error&) {
    return;
  }
}

void enable_tpus_if_possible() {
  try {
    backend_for(DeviceKind::tpu);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

int allocators_command(const Arguments& arguments) {
  load_cuda_library_if_possible();
  if (arguments.checks_allocators) {
    return check_allocators_command(arguments);
  }
  Json listed = Json::array();
  std::string table =
      fmt::format("  {:<14}{:<8}{:>8}  {}\n", "allocator", "kind", "priority", "reason");
  for (const auto& [name, memory, priority, selected, reason] :
       explain_allocators(chosen_devices(arguments).front(), arguments.allocator)) {
    const char* kind = memory == MemoryKind::host ? "host" : "device";
    listed.push_back({{"name", name},
                      {"kind", kind},
                      {"priority", priority},
                      {"selected", selected},
                      {"reason", reason}});
    table += fmt::format("{} {:<13} {:<8}{:>8}  {}\n", selected ? '*' : ' ', name, kind, priority,
                         reason);
  }
  fmt::print("{}", arguments.json ? to_text({{"allocators", listed}}, 2) + "\n" : table);
  return 0;
}

int devices_command(const Arguments& arguments) {
  device_info(chosen_devices(arguments).front());  // Asking for one that is not there is an error.
  set_log_handler([](std::string_view) {});        // The log would only repeat the table.
  enable_tpus_if_possible();
  Json listed = Json::array();
  std::string table =
      fmt::format("{:<9}{:>11}{:>11}{:>11}  {}\n", "device", "total", "free", "allowed", "name");
  for (const Device device : list_devices()) {
    DeviceInfo info = device_info(device);
    try {
      info.limit_bytes = configure(device, arguments).limit_bytes;
    } catch (const OutOfMemory&) {
      info.limit_bytes = 0;  // It is too full even for cuBLAS.
    }
    listed.push_back({{"name", device.name()},
                      {"description", info.description},
                      {"total_bytes", info.total_bytes},
                      {"free_bytes", info.free_bytes},
                      {"limit_bytes", or_null(info.limit_bytes)},
                      {"numa_node", info.numa_node},
                      {"simulated", info.simulated}});
    table += fmt::format("{:<9}{:>11}{:>11}{:>11}  {}\n", device.name(),
                         format_bytes(info.total_bytes), format_bytes(info.free_bytes),
                         format_bytes(info.limit_bytes.value_or(0)), info.description);
  }
  fmt::print("{}", arguments.json ? to_text({{"devices", listed}}, 2) + "\n" : table);
  return 0;
}

}  // namespace tare::internal
