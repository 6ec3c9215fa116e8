// The weights that the sessions of a process hold, so that a session takes an equal one in the
// place of its own. They are matched by content, so it does not matter which file they came from.
#pragma once

#include <compare>

#include "tare/tensor.h"

namespace tare::internal {

struct WeightKey {
  /// The allocator or the device that a session would take it from.
  const void* home;
  uint64_t bytes;
  uint64_t hash;

  /// One for a device has all of the content in its hash, since it cannot be compared there.
  WeightKey(const void* its_home, const Tensor& on_host, bool is_for_a_device);
  auto operator<=>(const WeightKey&) const = default;
};

/// Under the type and shape of `on_host`; absent if no session holds one.
Tensor find_shared_weight(const WeightKey& key, const Tensor& on_host);

/// Lets later sessions find these for as long as they live.
void offer_weights(std::span<const std::pair<WeightKey, Tensor>> weights);

/// As it goes, the offers of weights that have been freed are forgotten.
struct OfferSweeper {
  OfferSweeper() = default;
  OfferSweeper(const OfferSweeper&) = delete;
  OfferSweeper& operator=(const OfferSweeper&) = delete;
  ~OfferSweeper();
};

}  // namespace tare::internal
