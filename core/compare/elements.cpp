#include "core/compare/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/join.h"
#include "core/compare/scale.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Tally {
  double rtol = 0;
  /// One, or one for each place along the last axis.
  std::vector<double> atols;
  int64_t failed = 0;
  int64_t new_nans = 0;
  int64_t shared_nans = 0;
  double worst_error = 0;
  double worst_share = 0;
  int64_t worst_expected = -1;
  int64_t worst_actual = -1;

  double atol_at(int64_t index) const { return atols[index % std::ssize(atols)]; }

  /// The error and its share of what is allowed. `index` is that of the expected element.
  template <typename T>
  std::pair<double, double> judge(T actual, T expected, int64_t index) {
    const auto ours = convert<double>(actual);
    const auto theirs = convert<double>(expected);
    if constexpr (std::is_integral_v<T>) {
      return actual == expected ? std::pair(0.0, 0.0)
                                : std::pair(std::max(std::abs(ours - theirs), 1.0), infinity);
    }
    const bool both_nan = std::isnan(ours) && std::isnan(theirs);
    shared_nans += both_nan ? 1 : 0;
    if (ours == theirs || both_nan) {
      return {0, 0};
    }
    if (!std::isfinite(ours) || !std::isfinite(theirs)) {
      new_nans += std::isnan(ours) ? 1 : 0;
      return {infinity, infinity};
    }
    const double error = std::abs(ours - theirs);
    return {error, error / (atol_at(index) + rtol * std::abs(theirs))};
  }

  template <typename T>
  void add_run(const Tensor& actual, int64_t actual_start, const Tensor& expected,
               int64_t expected_start, int64_t count) {
    for (int64_t step = 0; step < count; ++step) {
      const auto [error, share] =
          judge(elements<T>(actual)[actual_start + step],
                elements<T>(expected)[expected_start + step], expected_start + step);
      failed += share > 1 ? 1 : 0;
      if (share > worst_share || (share == worst_share && error > worst_error)) {
        worst_error = error;
        worst_share = share;
        worst_actual = actual_start + step;
        worst_expected = expected_start + step;
      }
    }
  }
};

/// Never less than the step between neighbours of the type, since honest rounding can move by that.
double default_rtol(DataType type, Role role) {
  if (type == DataType::bfloat16) {
    return 1e-2;
  }
  return role == Role::boxes && type != DataType::float16 ? 1e-4 : 1e-3;
}

std::vector<double> default_atols(const Tensor& expected, double rtol, Role role) {
  // A box's corner near 0 is rounded at the size of the picture, however far that is above it.
  std::vector<double> atols = scales_of(expected, role == Role::boxes ? 8192 : 10);
  std::ranges::transform(atols, atols.begin(), [&](double scale) {
    // Pasting a mask turns the rounding of its box into errors at its edge.
    return role == Role::masks ? rtol * std::max(scale, 1.0) : rtol / 10 * std::max(scale, 1e-3);
  });
  return atols;
}

std::vector<int64_t> coordinates_of(int64_t offset, const Shape& shape) {
  std::vector<int64_t> coordinates(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = offset % shape[axis];
    offset /= shape[axis];
  }
  return coordinates;
}

std::string summary_of(const Tally& tally, const OutputComparison& result, const Tensor& actual,
                       const Tensor& expected) {
  std::string text =
      result.passed ? fmt::format("all {} elements {}", result.element_count,
                                  tally.worst_expected < 0 ? "are equal" : "pass")
                    : fmt::format("{} of {} elements fail", tally.failed, result.element_count);
  if (tally.new_nans > 0) {
    text += fmt::format(", {} of them NaN", tally.new_nans);
  }
  if (tally.shared_nans > 0) {
    text += fmt::format(" ({} are NaN on both sides)", tally.shared_nans);
  }
  if (tally.worst_expected >= 0) {
    text += fmt::format(
        "; worst error {:.3g} at [{}]: {} for {}", tally.worst_error,
        join(result.worst_index, [](int64_t index) { return std::to_string(index); }),
        element_text(actual, tally.worst_actual), element_text(expected, tally.worst_expected));
    if (!result.passed && std::isfinite(tally.worst_share)) {
      text += fmt::format(" (rtol {:.3g}, atol {:.3g})", tally.rtol,
                          tally.atol_at(tally.worst_expected));
    }
  }
  return text;
}

}  // namespace

OutputComparison compare_elements(std::string name, const Tensor& actual, const Tensor& expected,
                                  const Tolerance& tolerance, Role role, const RowPairs* rows) {
  OutputComparison result{.name = std::move(name)};
  Shape aligned = actual.shape();
  if (rows != nullptr && aligned.rank() == expected.shape().rank()) {
    aligned[rows->axis] = expected.shape()[rows->axis];
  }
  if (actual.type() != expected.type() || aligned != expected.shape()) {
    result.message =
        fmt::format("it is {}, but {} is expected", describe(actual), describe(expected));
    result.worst_error = result.worst_share = infinity;
    return result;
  }

  Tally tally{.rtol = tolerance.rtol.value_or(default_rtol(expected.type(), role))};
  tally.atols =
      tolerance.atol ? std::vector{*tolerance.atol} : default_atols(expected, tally.rtol, role);
  AllTypes::visit(expected.type(), [&]<typename T>() {
    if (rows == nullptr) {
      result.element_count = expected.element_count();
      tally.add_run<T>(actual, 0, expected, 0, result.element_count);
      return;
    }
    const int64_t length = count_between(aligned, rows->axis + 1, aligned.rank());
    result.element_count = length * std::ssize(rows->pairs);
    for (const auto& [expected_row, actual_row] : rows->pairs) {
      tally.add_run<T>(actual, actual_row * length, expected, expected_row * length, length);
    }
  });
  result.passed = tally.failed == 0;
  result.failed_count = tally.failed;
  result.worst_error = tally.worst_error;
  result.worst_share = tally.worst_share;
  if (tally.worst_expected >= 0) {
    result.worst_index = coordinates_of(tally.worst_expected, expected.shape());
  }
  result.message = summary_of(tally, result, actual, expected);
  return result;
}

std::string statistics_of(const Tensor& tensor) {
  if (!has_values(tensor) || tensor.element_count() == 0) {
    return describe(tensor);
  }
  double least = infinity;
  double most = -infinity;
  double sum = 0;
  int64_t nans = 0;
  AllTypes::visit(tensor.type(), [&]<typename T>() {
    for (const T& element : std::span(elements<T>(tensor), tensor.element_count())) {
      const auto value = convert<double>(element);
      least = std::fmin(least, value);
      most = std::fmax(most, value);
      sum += std::isnan(value) ? 0 : value;
      nans += std::isnan(value) ? 1 : 0;
    }
  });
  if (nans == tensor.element_count()) {
    return describe(tensor) + ": all NaN";
  }
  return fmt::format("{}: {:.4g} to {:.4g}, mean {:.4g}{}", describe(tensor), least, most,
                     sum / static_cast<double>(tensor.element_count() - nans),
                     nans > 0 ? fmt::format(", {} NaN", nans) : "");
}

std::string element_text(const Tensor& tensor, int64_t index) {
  std::string text;
  AllTypes::visit(tensor.type(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T> || std::is_floating_point_v<T>) {
      text = fmt::format("{}", elements<T>(tensor)[index]);
    } else {
      text = fmt::format("{}", element_as<float>(tensor, index));
    }
  });
  return text;
}

}  // namespace tare::internal
