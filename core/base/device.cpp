#include "tare/device.h"

#include <charconv>

#include "core/base/check.h"

namespace tare {

Device Device::parse(std::string_view text) {
  if (text == "cpu") {
    return {};
  }
  Device device{.kind = DeviceKind::cuda};
  if (text == "cuda") {
    return device;
  }
  constexpr std::string_view prefix = "cuda:";
  if (text.starts_with(prefix)) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + prefix.size(), end, device.index);
    if (parsed.ec == std::errc() && parsed.ptr == end && device.index >= 0) {
      return device;
    }
  }
  internal::fail(ErrorCode::invalid_argument, "'{}' is not a device; use cpu, cuda or cuda:N",
                 text);
}

std::string Device::name() const {
  if (kind == DeviceKind::cpu) {
    return "cpu";
  }
  return fmt::format("{}:{}", kind == DeviceKind::cuda ? "cuda" : "tpu", index);
}

}  // namespace tare
