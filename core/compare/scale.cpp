#include "core/compare/scale.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// From here up, a value stands in for infinity.
constexpr double stand_in_for_infinity = 1e30;

/// Visits the values that are not 0, and are smaller in magnitude than `ceiling`.
void for_each_below(const Tensor& tensor, double ceiling, const auto& visit) {
  AllTypes::visit(tensor.type(), [&]<typename T>() {
    if constexpr (!std::is_integral_v<T>) {
      for (const T& element : std::span(elements<T>(tensor), tensor.element_count())) {
        if (const auto value = convert<double>(element); value != 0 && std::abs(value) < ceiling) {
          visit(value);
        }
      }
    }
  });
}

struct Percentiles {
  double median = 0;
  double high = 0;
};

/// Of an even sample of the magnitudes below `ceiling`.
Percentiles percentiles_below(const Tensor& tensor, double ceiling) {
  constexpr size_t most_samples = size_t{1} << 16U;
  std::vector<double> samples;
  size_t stride = 1;
  size_t seen = 0;
  for_each_below(tensor, ceiling, [&](double value) {
    if ((seen++ & (stride - 1)) == 0) {
      samples.push_back(std::abs(value));
    }
    if (samples.size() == most_samples) {
      std::erase_if(samples, [odd = true](double) mutable { return odd = !odd; });
      stride *= 2;
    }
  });
  if (samples.empty()) {
    return {};
  }
  const auto at = [&](int64_t rank) {
    std::ranges::nth_element(samples, samples.begin() + rank);
    return samples[rank];
  };
  return {at(std::ssize(samples) / 2), at((std::ssize(samples) - 1) * 99 / 100)};
}

/// Values whose magnitudes lie close together.
struct Cluster {
  double least = stand_in_for_infinity;
  double most = 0;
  int64_t count = 0;
  bool is_negative = true;

  void add(const Cluster& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    count += other.count;
    is_negative = is_negative && other.is_negative;
  }

  /// One large number, or that added to small ones. A positive one must recur, or it may as well be
  /// an answer.
  bool is_mask() const { return least >= 900 && most <= 1.1 * least && (is_negative || count > 2); }
};

/// From the smallest up. Every element counts, since a sample could miss the few that a mask
/// leaves.
std::vector<Cluster> clusters_of(const Tensor& tensor) {
  // A float's exponent and the next three bits: eight bins for each power of two.
  constexpr uint32_t dropped_bits = 20;
  constexpr double widest_step = 1.25;
  std::vector<Cluster> bins(size_t{1} << (31U - dropped_bits));
  for_each_below(tensor, stand_in_for_infinity, [&](double value) {
    const double size = std::abs(value);
    const size_t bin = std::bit_cast<uint32_t>(static_cast<float>(size)) >> dropped_bits;
    bins[bin].add({size, size, 1, value < 0});
  });
  std::erase_if(bins, [](const Cluster& bin) { return bin.count == 0; });
  std::vector<Cluster> clusters;
  for (const Cluster& bin : bins) {
    if (clusters.empty() || bin.least > widest_step * clusters.back().most) {
      clusters.emplace_back();
    }
    clusters.back().add(bin);
  }
  return clusters;
}

/// Sums that cancel spread evenly about 0, so the odds against `count` of them lying a factor `gap`
/// below all others are gap ^ count. What is very small may be only the rounding of exact zeros.
bool is_a_true_gap(double below, int64_t count, double above) {
  const double gap = above / below;
  return below >= 1e-2 && gap >= 4 && std::pow(gap, static_cast<double>(count)) >= 1e6;
}

/// The least magnitude that is a mask's, or lies beyond a gap.
double start_of_outliers(const Tensor& tensor, double ordinary) {
  std::vector<Cluster> clusters = clusters_of(tensor);
  double start = stand_in_for_infinity;
  while (!clusters.empty() && clusters.back().least > ordinary && clusters.back().is_mask()) {
    start = clusters.back().least;
    clusters.pop_back();
  }
  Cluster below;
  for (const Cluster& cluster : clusters) {
    if (cluster.least > ordinary && below.count > 0 &&
        is_a_true_gap(below.most, below.count, cluster.least)) {
      return cluster.least;
    }
    below.add(cluster);
  }
  return start;
}

}  // namespace

double scale_of(const Tensor& tensor, double ordinary) {
  if (const double high = percentiles_below(tensor, stand_in_for_infinity).high; high <= ordinary) {
    return high;
  }
  // For large values that tail off into the others. A normal distribution's ratio is under 4.
  constexpr double most_medians = 16;
  const auto [median, high] = percentiles_below(tensor, start_of_outliers(tensor, ordinary));
  return std::min(high, std::max(most_medians * median, ordinary));
}

}  // namespace tare::internal
