// The few lines that tare logs: a device's limit, and pinned memory running out.
#pragma once

#include <string_view>

namespace tare::internal {

void log_line(std::string_view line);

}  // namespace tare::internal
