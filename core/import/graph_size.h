// Counts the parts of a model's file, so that one with too many is refused before it takes memory.
#pragma once

#include <cstdint>

#include "core/base/check.h"

namespace tare::internal {

inline constexpr int64_t most_nodes = 1'000'000;

class GraphSize {
 public:
  void add_node() {
    TARE_CHECK_SUPPORTED(++nodes_ <= most_nodes, "a model may have at most {} nodes", most_nodes);
  }

  /// A name, an attribute or the like. Two bytes in the file can take a hundred in memory.
  void add_field() {
    constexpr int64_t most_fields = 16 * most_nodes;
    TARE_CHECK_SUPPORTED(++fields_ <= most_fields,
                         "a model may have at most {} names, attributes and other fields",
                         most_fields);
  }

 private:
  int64_t nodes_ = 0;
  int64_t fields_ = 0;
};

}  // namespace tare::internal
