#include "tools/formats/markup.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>

namespace tare::internal {
namespace {

/// The bytes of the character that `text` starts with, or 0 if that is not one to print.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) {
    return first == '\n' || (first >= ' ' && first != 0x7F) ? 1 : 0;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  uint32_t code = first & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<uint8_t>(byte)) != 1) {
      return 0;
    }
    code = code << 6U | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  // Below these lie a second set of control characters, and codes that have a shorter spelling.
  constexpr std::array<uint32_t, 5> least{0, 0, 0xA0, 0x800, 0x10000};
  const bool is_reserved = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF;
  return code >= least[length] && code <= 0x10FFFF && !is_reserved ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      result += letter;
    }
  }
  return result;
}

}  // namespace tare::internal
