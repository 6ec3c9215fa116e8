// What the commands' JSON documents share.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tare/session.h"

namespace tare::internal {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json memory_json(const MemoryUsage& memory) {
  return {{"peak_bytes", memory.peak_bytes}, {"limit_bytes", or_null(memory.limit_bytes)}};
}

/// Names in a model are bytes, which need not be UTF-8.
inline std::string to_text(const Json& document, int indent = -1) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline void print_json(const Json& document) { fmt::print("{}\n", to_text(document, 2)); }

}  // namespace tare::internal
