#include "tare/device.h"

#include <charconv>

#include "core/base/check.h"
#include "core/base/device_kinds.h"

namespace tare {

Device Device::parse(std::string_view text) {
  if (text == "cpu") {
    return {};
  }
  for (const DeviceKind kind : {internal::gpu_kind, DeviceKind::tpu}) {
    Device device{.kind = kind};
    const std::string_view name = internal::kind_name(kind);
    if (text == name) {
      return device;
    }
    if (const std::string prefix = fmt::format("{}:", name); text.starts_with(prefix)) {
      const char* end = text.data() + text.size();
      const auto parsed = std::from_chars(text.data() + prefix.size(), end, device.index);
      if (parsed.ec == std::errc() && parsed.ptr == end && device.index >= 0) {
        return device;
      }
    }
  }
  internal::fail(ErrorCode::invalid_argument,
                 "'{0}' is not a device; use cpu, {1} or {1}:N, or {2} or {2}:N", text,
                 internal::kind_name(internal::gpu_kind), internal::kind_name(DeviceKind::tpu));
}

std::string Device::name() const {
  if (kind == DeviceKind::cpu) {
    return "cpu";
  }
  return fmt::format("{}:{}", internal::kind_name(kind), index);
}

}  // namespace tare
