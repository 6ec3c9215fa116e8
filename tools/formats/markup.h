// Keeps names from a model as text, in a terminal and in XML, SVG and HTML.
#pragma once

#include <string>
#include <string_view>

namespace tare::internal {

/// Spells out control characters other than a line feed, and bytes that are not UTF-8, as in
/// "\x1b".
std::string printable(std::string_view text);

/// Printable, and safe both between tags and inside quotes.
std::string escaped(std::string_view text);

}  // namespace tare::internal
