// The limit of a device that allocates by itself, whose memory tare only counts.
#pragma once

#include "core/memory/limit.h"
#include "tare/devices.h"

namespace tare::internal {

/// Its sessions draw on it together. The first call for a device settles its options.
std::shared_ptr<Account> delegate_limit(Device device, const DeviceOptions& options = {});

}  // namespace tare::internal
