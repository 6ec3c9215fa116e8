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

/// Visits the values that are not 0 and are smaller in magnitude than `ceiling`, with their
/// indices.
void for_each_below(const Tensor& tensor, double ceiling, const auto& visit) {
  AllTypes::visit(tensor.type(), [&]<typename T>() {
    if constexpr (!std::is_integral_v<T>) {
      const std::span values(elements<T>(tensor), tensor.element_count());
      for (size_t index = 0; index < values.size(); ++index) {
        const auto value = convert<double>(values[index]);
        if (value != 0 && std::abs(value) < ceiling) {
          visit(value, index);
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
  for_each_below(tensor, ceiling, [&](double value, size_t /*index*/) {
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

/// The range of some values' magnitudes.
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

  void add(double value) { add(Cluster{std::abs(value), std::abs(value), 1, value < 0}); }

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
  for_each_below(tensor, stand_in_for_infinity, [&](double value, size_t /*index*/) {
    bins[std::bit_cast<uint32_t>(static_cast<float>(std::abs(value))) >> dropped_bits].add(value);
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

/// A table such as rows of four corners and a score has no gap, since corners may be small too.
std::vector<double> scales_of_columns(const Tensor& tensor, double ceiling, double scale,
                                      double ordinary) {
  // With more columns or fewer rows, chance would leave some of them small.
  constexpr int64_t most_columns = 128;
  constexpr int64_t least_rows = 3;
  const Shape& shape = tensor.shape();
  if (scale <= ordinary || shape.rank() < 2 || shape[shape.rank() - 1] > most_columns) {
    return {scale};
  }
  std::vector<Cluster> columns(shape[shape.rank() - 1]);
  for_each_below(tensor, ceiling,
                 [&](double value, size_t index) { columns[index % columns.size()].add(value); });
  // What a ReLU leaves of a column is rounded at the size of all that it cut off.
  const int64_t rows =
      std::max(std::ranges::max(columns, {}, &Cluster::count).count / 2, least_rows);
  std::vector<double> scales(columns.size());
  std::ranges::transform(columns, scales.begin(), [&](const Cluster& column) {
    return column.count >= rows && is_a_true_gap(column.most, column.count, scale)
               ? std::max(column.most, ordinary)
               : scale;
  });
  return scales;
}

}  // namespace

std::vector<double> scales_of(const Tensor& tensor, double ordinary) {
  if (const double high = percentiles_below(tensor, stand_in_for_infinity).high; high <= ordinary) {
    return {high};
  }
  // For large values that tail off into the others. A normal distribution's ratio is under 4.
  constexpr double most_medians = 16;
  const double ceiling = start_of_outliers(tensor, ordinary);
  const auto [median, high] = percentiles_below(tensor, ceiling);
  const double scale = std::min(high, std::max(most_medians * median, ordinary));
  return scales_of_columns(tensor, ceiling, scale, ordinary);
}

}  // namespace tare::internal
