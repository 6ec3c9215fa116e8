#include "core/plan/packing.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <memory_resource>
#include <numeric>
#include <random>
#include <set>

#include "core/base/arithmetic.h"

namespace tare::internal {
namespace {

/// Indices of buffers, the one to prefer first.
using Order = std::vector<size_t>;

constexpr size_t none = std::numeric_limits<size_t>::max();

template <typename Key>
Order sorted_by(std::span<const Lifetime> buffers, const Key& key) {
  Order order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(key(buffers[index]), index); });
  return order;
}

/// The buffers that have no place yet, as a tree over their first steps.
class Waiting {
 public:
  Waiting(std::span<const Lifetime> buffers, const Order& by_first, const Order& order)
      : leaves_(std::bit_ceil(buffers.size())), nodes_(2 * leaves_), leaf_of_(buffers.size()) {
    std::vector<size_t> ranks(order.size());
    for (size_t rank = 0; rank < order.size(); ++rank) {
      ranks[order[rank]] = rank;
    }
    for (size_t leaf = 0; leaf < by_first.size(); ++leaf) {
      const Lifetime& buffer = buffers[by_first[leaf]];
      nodes_[leaves_ + leaf] = {buffer.first, buffer.end, ranks[by_first[leaf]]};
      leaf_of_[ranks[by_first[leaf]]] = leaves_ + leaf;
    }
    for (size_t node = leaves_ - 1; node > 0; --node) {
      summarise(node);
    }
  }

  /// Takes out the best buffer that lives only between those steps, and gives its rank or `none`.
  size_t take_within(int64_t first, int64_t end) {
    size_t best = none;
    search(1, first, end, best);
    if (best != none) {
      nodes_[leaf_of_[best]] = {};
      for (size_t node = leaf_of_[best] / 2; node > 0; node /= 2) {
        summarise(node);
      }
    }
    return best;
  }

 private:
  struct Summary {
    int64_t latest_first = std::numeric_limits<int64_t>::min();
    int64_t earliest_end = std::numeric_limits<int64_t>::max();
    size_t best_rank = none;
  };

  void summarise(size_t node) {
    const Summary& left = nodes_[2 * node];
    const Summary& right = nodes_[2 * node + 1];
    nodes_[node] = {std::max(left.latest_first, right.latest_first),
                    std::min(left.earliest_end, right.earliest_end),
                    std::min(left.best_rank, right.best_rank)};
  }

  void search(size_t node, int64_t first, int64_t end, size_t& best) const {
    const Summary& summary = nodes_[node];
    if (summary.best_rank >= best || summary.latest_first < first || summary.earliest_end > end) {
      return;
    }
    if (node >= leaves_) {
      best = summary.best_rank;
      return;
    }
    const size_t better = nodes_[2 * node].best_rank == summary.best_rank ? 0 : 1;
    search(2 * node + better, first, end, best);
    search(2 * node + 1 - better, first, end, best);
  }

  size_t leaves_;
  std::vector<Summary> nodes_;
  /// By rank.
  std::vector<size_t> leaf_of_;
};

/// The height to which the arena is filled at each step, as level stretches.
class Skyline {
 public:
  struct Stretch {
    int64_t first;
    int64_t end;
    uint64_t height;
  };

  Skyline() {
    heights_ = {{std::numeric_limits<int64_t>::min(), wall}, {last_step, wall}};
    insert(first_step, 0);
  }

  Stretch lowest() const {
    const auto [height, first] = *by_height_.begin();
    return {first, heights_.upper_bound(first)->first, height};
  }

  /// Lifts a part of the lowest stretch.
  void lift(const Stretch& part) {
    const Stretch whole = lowest();
    if (part.end < whole.end) {
      insert(part.end, whole.height);
    }
    if (part.first == whole.first) {
      erase(part.first);
    }
    if (std::prev(heights_.upper_bound(part.first))->second != part.height) {
      insert(part.first, part.height);
    }
    if (heights_.at(part.end) == part.height) {
      erase(part.end);
    }
  }

  /// Gives up the room between the lowest stretch and the lower of its neighbours.
  void level_lowest() {
    const auto [first, end, height] = lowest();
    lift({first, end, std::min(std::prev(heights_.find(first))->second, heights_.at(end))});
  }

 private:
  static constexpr uint64_t wall = std::numeric_limits<uint64_t>::max();
  static constexpr int64_t first_step = std::numeric_limits<int64_t>::min() + 1;
  static constexpr int64_t last_step = std::numeric_limits<int64_t>::max();

  void insert(int64_t first, uint64_t height) {
    heights_.emplace(first, height);
    by_height_.emplace(height, first);
  }

  void erase(int64_t first) { by_height_.erase({heights_.extract(first).mapped(), first}); }

  std::pmr::monotonic_buffer_resource memory_;
  /// By first step.
  std::pmr::map<int64_t, uint64_t> heights_{&memory_};
  std::pmr::set<std::pair<uint64_t, int64_t>> by_height_{&memory_};
};

/// Always places a buffer that can sit lowest, and leaves the choice among those to `order`.
Packing pack_in_order(std::span<const Lifetime> buffers, const Order& by_first,
                      const Order& order) {
  Packing packing{std::vector<uint64_t>(buffers.size())};
  Waiting waiting(buffers, by_first, order);
  Skyline skyline;
  for (size_t placed = 0; placed < buffers.size();) {
    const Skyline::Stretch lowest = skyline.lowest();
    const size_t rank = waiting.take_within(lowest.first, lowest.end);
    if (rank == none) {
      skyline.level_lowest();
      continue;
    }
    const auto [first, end, bytes] = buffers[order[rank]];
    packing.offsets[order[rank]] = lowest.height;
    packing.bytes = std::max(packing.bytes, lowest.height + bytes);
    skyline.lift({first, end, lowest.height + bytes});
    ++placed;
  }
  return packing;
}

}  // namespace

Peak peak_of(std::span<const Lifetime> buffers) {
  std::vector<std::pair<int64_t, int64_t>> changes;
  uint64_t sum = 0;
  for (const auto& [first, end, bytes] : buffers) {
    sum = checked_add(sum, bytes);
    changes.emplace_back(first, bytes);
    changes.emplace_back(end, -static_cast<int64_t>(bytes));
  }
  std::ranges::sort(changes);
  Peak peak;
  uint64_t alive = 0;
  for (const auto& [step, change] : changes) {
    alive += change;
    peak = alive > peak.bytes ? Peak{alive, step} : peak;
  }
  return peak;
}

Packing pack(std::span<const Lifetime> buffers, int64_t placements) {
  const uint64_t least = peak_of(buffers).bytes;
  const Order by_first = sorted_by(buffers, [](const Lifetime& buffer) { return buffer.first; });
  Order best_order;
  Packing best{.bytes = std::numeric_limits<uint64_t>::max()};
  const auto is_good_enough = [&](Order order) {
    if (Packing packing = pack_in_order(buffers, by_first, order); packing.bytes <= best.bytes) {
      best = std::move(packing);
      best_order = std::move(order);
    }
    return best.bytes <= least + least / 100;
  };

  const auto longest = [](const Lifetime& buffer) {
    return std::pair(buffer.first - buffer.end, ~buffer.bytes);
  };
  const auto largest = [](const Lifetime& buffer) {
    return std::pair(~buffer.bytes, buffer.first - buffer.end);
  };
  const auto most_area = [](const Lifetime& buffer) {
    return static_cast<double>(buffer.first - buffer.end) * static_cast<double>(buffer.bytes);
  };
  // Each order takes a third of a second for a graph of twice this size.
  const bool is_huge = buffers.size() > 10'000;
  if (is_good_enough(sorted_by(buffers, longest)) || is_good_enough(sorted_by(buffers, largest)) ||
      is_huge || is_good_enough(sorted_by(buffers, most_area))) {
    return best;
  }

  std::minstd_rand random;  // NOLINT(cert-*): the same in every run.
  for (int64_t rounds = placements / std::ssize(buffers); rounds > 0; --rounds) {
    Order order = best_order;
    const auto moved = order.begin() + static_cast<int64_t>(random() % order.size());
    const auto place = order.begin() + static_cast<int64_t>(random() % order.size());
    std::iter_swap(moved, place);
    if (is_good_enough(order)) {
      break;
    }
  }
  return best;
}

}  // namespace tare::internal
