// What the whole process shares: its devices, their limits, and the choice among them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/device.h"
#include "tare/error.h"

namespace tare {

/// An option that is left empty takes its default, or stays as it was first set.
struct DeviceOptions {
  /// For all sessions on the device together. By default, what is free.
  std::optional<uint64_t> memory_limit;
  /// For GPUs, and the same for all of them. By default memory is taken as it is needed; false
  /// takes all of the limit when the first session opens.
  std::optional<bool> allow_growth;
  /// For a GPU: a device allocator to use whatever its priority.
  std::string allocator;
  /// For the CPU: the most page-locked memory. By default, a quarter of the machine's.
  std::optional<uint64_t> pinned_limit;
};

struct DeviceInfo {
  Device device;
  /// The maker's name for it.
  std::string description;
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
  /// The limit in force, which may be below the one asked for. Empty before the device's first use.
  std::optional<uint64_t> limit_bytes;
  /// What tare holds, in use or cached.
  uint64_t held_bytes = 0;
  /// The NUMA node nearest the device, or -1.
  int numa_node = -1;
  bool simulated = false;
};

/// Sets a device's options, which otherwise take their defaults at its first use. Asking for other
/// values later is an error. Naming a CUDA device, here or anywhere, enables CUDA.
DeviceInfo configure_device(Device device, const DeviceOptions& options = {});

/// Changes neither the device's options nor the thread's current CUDA device.
DeviceInfo device_info(Device device);

/// The CPU, then each GPU that answers. This enables CUDA if one does.
std::vector<Device> list_devices();

/// Hands back the memory that is cached on every device.
void trim();

/// Forgets every device's options and disables CUDA. It is an error while a session or a tensor
/// from the registry lives.
void reset();

/// Where requests are to run.
struct Strategy {
  enum class Kind : uint8_t { cpu, one_gpu, mirrored, tpu };

  Kind kind = Kind::cpu;
  std::vector<Device> devices;
};

/// A TPU address goes first. Otherwise 0 GPUs give the CPU, 1 gives that GPU, and more give a
/// mirrored strategy. A negative number, or more than there are, is an error.
Strategy create_strategy(const std::string& tpu_address, int num_gpus);

/// Takes the few lines that tare logs. An empty handler restores the default, standard error.
void set_log_handler(std::function<void(std::string_view)> handler);

}  // namespace tare
