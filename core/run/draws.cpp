#include "core/run/draws.h"

#include <random>

namespace tare::internal {

Draw Draws::next(const Node& node) {
  if (!seed_) {
    std::random_device entropy;
    seed_ = std::uniform_int_distribution<uint64_t>()(entropy);
  }
  return {*seed_, run_, turns_[&node]++};
}

}  // namespace tare::internal
