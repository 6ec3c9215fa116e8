#include "core/graph/node.h"

#include <algorithm>

#include "core/base/check.h"
#include "core/base/join.h"

namespace tare::internal {

std::string Node::label() const {
  return part_of.empty() || part_of == op
             ? fmt::format("node '{}' ({})", name, op)
             : fmt::format("node '{}' ({}, in its {})", name, part_of, op);
}

void Node::absorb(const Node& other) {
  absorbed.push_back(other.name);
  absorbed.insert(absorbed.end(), other.absorbed.begin(), other.absorbed.end());
}

size_t Node::body_index(std::string_view role) const {
  const auto found = std::ranges::find(bodies, role, &Graph::role);
  TARE_CHECK_MODEL(found != bodies.end(), "the graph '{}' is missing", role);
  return static_cast<size_t>(found - bodies.begin());
}

Attributes Node::only(std::initializer_list<std::string_view> keys) const {
  Attributes kept = attributes;
  std::erase_if(kept, [&](const auto& item) { return std::ranges::count(keys, item.first) == 0; });
  return kept;
}

int64_t Node::required(std::string_view key) const {
  const auto* value = find<int64_t>(key);
  TARE_CHECK_MODEL(value != nullptr, "the attribute '{}' is missing", key);
  return *value;
}

bool Node::flag(std::string_view key, bool fallback) const {
  const auto value = attribute<int64_t>(key, fallback ? 1 : 0);
  TARE_CHECK_MODEL(value == 0 || value == 1, "{} is {}; expected 0 or 1", key, value);
  return value == 1;
}

std::span<const int64_t> Node::integers(std::string_view key) const {
  const auto* values = find<Integers>(key);
  return values != nullptr ? *values : std::span<const int64_t>();
}

size_t Node::position_among(std::string_view key,
                            std::initializer_list<std::string_view> names) const {
  const auto* text = find<std::string>(key);
  if (text == nullptr) {
    return 0;
  }
  const auto* found = std::ranges::find(names, *text);
  TARE_CHECK_SUPPORTED(found != names.end(), "{} is '{}'; expected one of {}", key, *text,
                       join(names));
  return static_cast<size_t>(found - names.begin());
}

}  // namespace tare::internal
