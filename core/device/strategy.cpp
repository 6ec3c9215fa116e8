// Chooses devices from what a caller asks for.
#include <algorithm>

#include "core/base/check.h"
#include "core/base/device_kinds.h"
#include "core/device/backend.h"

namespace tare {
namespace {

std::vector<Device> first_devices(DeviceKind kind, int count) {
  std::vector<Device> devices;
  devices.reserve(count);
  for (int index = 0; index < count; ++index) {
    devices.push_back({kind, index});
  }
  return devices;
}

}  // namespace

Strategy create_strategy(const std::string& tpu_address, int num_gpus) {
  if (!tpu_address.empty()) {
    const int cores = internal::backend_for(DeviceKind::tpu, tpu_address)->device_count();
    return {Strategy::Kind::tpu, first_devices(DeviceKind::tpu, cores)};
  }
  TARE_CHECK(num_gpus >= 0, "the number of GPUs is {}; expected 0 or more", num_gpus);
  if (num_gpus == 0) {
    return {Strategy::Kind::cpu, {Device()}};
  }
  const int present = internal::backend_for(internal::gpu_kind)->device_count();
  TARE_CHECK_AS(device, num_gpus <= present, "{} GPUs were asked for, but this machine has {}",
                num_gpus, present);
  return {num_gpus == 1 ? Strategy::Kind::one_gpu : Strategy::Kind::mirrored,
          first_devices(internal::gpu_kind, num_gpus)};
}

std::vector<Device> list_devices() {
  std::vector<Device> devices;
  try {
    devices = first_devices(internal::gpu_kind,
                            internal::backend_for(internal::gpu_kind)->device_count());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device) {
      throw;
    }
  }
  devices.insert(devices.begin(), Device());
  // To look for a TPU would take it from other processes.
  if (internal::is_enabled(DeviceKind::tpu)) {
    const int chips = internal::backend_for(DeviceKind::tpu)->device_count();
    std::ranges::copy(first_devices(DeviceKind::tpu, chips), std::back_inserter(devices));
  }
  return devices;
}

}  // namespace tare
