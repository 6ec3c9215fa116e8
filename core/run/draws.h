// Tells the random nodes of one run which draw each is making.
#pragma once

#include <map>
#include <optional>

#include "core/op/kernel.h"

namespace tare::internal {

class Draws {
 public:
  /// With no seed, it takes one from the system once a node draws. So the children of a fork
  /// differ.
  Draws(std::optional<uint64_t> seed, uint64_t run) : seed_(seed), run_(run) {}

  /// Each node counts its own turns, so that its numbers do not depend on which others have run.
  Draw next(const Node& node);

 private:
  std::optional<uint64_t> seed_;
  uint64_t run_;
  std::map<const Node*, uint64_t> turns_;
};

}  // namespace tare::internal
