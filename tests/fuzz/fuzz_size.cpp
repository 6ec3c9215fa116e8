// Any size that is read is in range, and reads the same when written as plain bytes.
#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_size(std::string_view text) {
  constexpr uint64_t total = 24 * gibibyte + 1;
  const auto bytes = unless_refused([&] { return parse_bytes(text, total); });
  if (!bytes) {
    return;
  }
  const bool is_a_share = text.find('%') != std::string_view::npos;
  require(*bytes >= 1 && *bytes <= (is_a_share ? total : INT64_MAX), "a size is in range");
  require(parse_bytes(std::to_string(*bytes), total) == *bytes, "a size survives being printed");
  require(format_bytes(*bytes).ends_with('B'), "a size is printed with its unit");
}

}  // namespace tare::internal
