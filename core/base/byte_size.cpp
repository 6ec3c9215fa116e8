#include "core/base/byte_size.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/base/check.h"

namespace tare::internal {
namespace {

std::optional<double> bytes_per_unit(std::string_view unit, uint64_t total) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  if (unit == "%") {
    return static_cast<double>(total) / 100;
  }
  const size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (prefix == std::string_view::npos ||
      !(rest.empty() || rest == "i" || rest == "ib" || rest == "b")) {
    return std::nullopt;
  }
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
}

}  // namespace

uint64_t parse_bytes(std::string_view text, uint64_t total) {
  double number = 0;
  const char* end = text.data() + text.size();
  const char* start = text.data() + std::min(text.find_first_not_of(' '), text.size());
  const auto parsed = std::from_chars(start, end, number, std::chars_format::fixed);
  std::string unit;
  for (const char letter : std::string_view(parsed.ptr, end)) {
    if (letter != ' ') {
      unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  const double bytes = number * bytes_per_unit(unit, total).value_or(0);
  TARE_CHECK(parsed.ec == std::errc() && bytes >= 1 && bytes < 0x1p63,
             "'{}' is not a size; write it as 512MiB, 2GB, 1.5g, 40% or plain bytes", text);
  TARE_CHECK(unit != "%" || number <= 100, "'{}' is more than all of the memory", text);
  return static_cast<uint64_t>(bytes);
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < kibibyte) {
    return fmt::format("{} B", bytes);
  }
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / kibibyte;
  size_t unit = 0;
  for (; amount >= kibibyte; ++unit) {
    amount /= kibibyte;
  }
  return fmt::format("{:.{}f} {}", amount, amount == std::floor(amount) ? 0 : 1, units[unit]);
}

}  // namespace tare::internal
