// The kinds of device that the public API names.
#pragma once

#include <array>
#include <string_view>

#include "tare/device.h"

namespace tare::internal {

/// What the public API means where it counts GPUs.
inline constexpr DeviceKind gpu_kind = DeviceKind::cuda;

/// As in a device's name.
constexpr std::string_view kind_name(DeviceKind kind) {
  constexpr std::array<std::string_view, 3> names{"cpu", "cuda", "tpu"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace tare::internal
