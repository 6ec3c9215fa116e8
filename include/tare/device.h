// Names the devices that a model can run on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tare {

enum class DeviceKind : uint8_t { cpu, cuda, tpu };

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  /// Reads "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);
  std::string name() const;

  friend bool operator==(const Device&, const Device&) = default;
};

}  // namespace tare
