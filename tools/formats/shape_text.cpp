#include "tools/formats/shape_text.h"

#include <algorithm>
#include <charconv>

#include "core/base/check.h"

namespace tare::internal {
namespace {

/// Drops `word` and the spaces around it from the front of `text`, and says whether it was there.
bool take(std::string_view& text, std::string_view word) {
  const auto skip_spaces = [&] {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  };
  skip_spaces();
  const bool found = text.starts_with(word);
  text.remove_prefix(found ? word.size() : 0);
  skip_spaces();
  return found;
}

}  // namespace

Shape parse_shape(std::string_view text) {
  const auto expect = [&](bool sound) {
    TARE_CHECK(sound, "expected sizes such as 3x224x224 or 3,224,224, but got '{}'", text);
  };
  std::string_view rest = text;
  std::string_view closing;
  if (take(rest, "(")) {
    closing = ")";
  } else if (take(rest, "[")) {
    closing = "]";
  }
  const auto has_ended = [&] { return closing.empty() ? rest.empty() : rest.starts_with(closing); };

  Shape shape;
  while (!has_ended()) {
    if (shape.rank() > 0) {
      const bool has_comma = take(rest, ",");
      if (has_comma && !closing.empty() && has_ended()) {
        break;
      }
      expect(has_comma || take(rest, "x") || take(rest, "X") || take(rest, "×"));
    }
    int64_t size = 0;
    const auto [next, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    expect(error == std::errc() && !rest.starts_with('-'));
    shape.push_back(size);
    rest.remove_prefix(next - rest.data());
    take(rest, "L");  // Python 2 wrote this after a long integer.
  }
  expect(take(rest, closing) && rest.empty());
  shape.element_count();  // It refuses a product that overflows.
  return shape;
}

}  // namespace tare::internal
