// Lists things in a message.
#pragma once

#include <functional>
#include <string>

namespace tare::internal {

/// The text of each item, with commas between.
template <typename Range, typename ToText = std::identity>
std::string join(const Range& items, ToText to_text = {}) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text += separator;
    text += std::invoke(to_text, item);
    separator = ", ";
  }
  return text;
}

}  // namespace tare::internal
