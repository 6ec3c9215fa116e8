// What a kind of device says of itself, which is all that a plan needs to know of it.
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
  /// Its kernels are faster in 16 bits, so a file's 16-bit values stay so.
  bool prefers_halves = false;
  /// It compiles whole runs of nodes, and has no allocator or stream (see core/op/delegate.h).
  bool is_delegate = false;
};

/// Loads the kind's back end, and needs no such device in the machine.
DeviceTraits traits_of(DeviceKind kind);

inline bool is_delegate(Device device) { return traits_of(device.kind).is_delegate; }
/// Where the tensors of a session on the device lie.
inline Device tensor_device(Device device) { return is_delegate(device) ? Device() : device; }

}  // namespace tare::internal
