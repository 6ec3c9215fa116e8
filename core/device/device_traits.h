// What a kind of device says of its memory, which is all that a plan needs to know of it.
#pragma once

#include <cstdint>

#include "tare/device.h"

namespace tare::internal {

/// The defaults are the CPU's.
struct DeviceTraits {
  /// Of every tensor's first byte; a power of two.
  uint64_t alignment = 64;
  /// The device maps this many bytes at a time, so a limit holds only whole pages.
  uint64_t page_bytes = 1;
  /// The most that a limit leaves free for what the device's libraries allocate by themselves.
  uint64_t headroom_bytes = 0;
};

/// Loads the kind's back end, and needs no such device in the machine.
DeviceTraits traits_of(DeviceKind kind);

}  // namespace tare::internal
