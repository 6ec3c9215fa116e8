#include "core/compare/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/join.h"
#include "core/compare/scale.h"
#include "core/device/host_memory.h"
#include "core/tensor/axes.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

TensorFactory copies() { return {host_memory({}, {}).allocator, Purpose::output}; }

/// What is nearest to `value` in the range of a mask's pixel and its neighbours.
double nearest_around(const Tensor& masks, int64_t index, double value) {
  const Shape& shape = masks.shape();
  const int64_t height = shape[shape.rank() - 2];
  const int64_t width = shape[shape.rank() - 1];
  const int64_t y = index / width % height;
  const int64_t x = index % width;
  double least = infinity;
  double most = -infinity;
  for (int64_t row = std::max<int64_t>(y - 1, 0); row < std::min(y + 2, height); ++row) {
    for (int64_t column = std::max<int64_t>(x - 1, 0); column < std::min(x + 2, width); ++column) {
      const auto other = element_as<double>(masks, index + (row - y) * width + column - x);
      least = std::fmin(least, other);
      most = std::fmax(most, other);
    }
  }
  return std::clamp(value, least, most);
}

struct Tally {
  double rtol = 0;
  bool ranks_by_size = false;
  /// If not null: the expected masks, which may move by a pixel.
  const Tensor* movable = nullptr;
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
    const double allowed = atol_at(index) + rtol * std::abs(theirs);
    if (error > allowed && movable != nullptr) {
      return {error, std::abs(ours - nearest_around(*movable, index, ours)) / allowed};
    }
    return {error, error / allowed};
  }

  template <typename T>
  void add_run(const Tensor& actual, int64_t actual_start, const Tensor& expected,
               int64_t expected_start, int64_t count) {
    for (int64_t step = 0; step < count; ++step) {
      const auto [error, share] =
          judge(elements<T>(actual)[actual_start + step],
                elements<T>(expected)[expected_start + step], expected_start + step);
      failed += share > 1 ? 1 : 0;
      const bool is_worst =
          ranks_by_size || share == worst_share ? error > worst_error : share > worst_share;
      worst_share = std::max(worst_share, share);
      if (is_worst) {
        worst_error = error;
        worst_actual = actual_start + step;
        worst_expected = expected_start + step;
      }
    }
  }
};

/// Never less than the step between neighbours of the type, since honest rounding can move by that.
double default_rtol(DataType type, Role role, DataType precision) {
  const double usual = role == Role::boxes && type != DataType::float16 ? 1e-4 : 1e-3;
  if (is_half(precision)) {
    // A deep network gathers some tens of steps, and those of bfloat16 are 8 times as long.
    return (precision == DataType::float16 ? 1 : 8) *
           (role == Role::boxes || role == Role::table ? 2e-3 : 2e-2);
  }
  return type == DataType::bfloat16 ? 1e-2 : usual;
}

/// Each column's largest magnitude, where the four corners count as one.
std::vector<double> scales_of_table(const Tensor& table) {
  std::vector<double> scales(table.shape()[table.shape().rank() - 1]);
  for (int64_t index = 0; index < table.element_count(); ++index) {
    const double magnitude = std::abs(element_as<double>(table, index));
    double& scale = scales[index % std::ssize(scales)];
    scale = std::isfinite(magnitude) ? std::max(scale, magnitude) : scale;
  }
  std::fill_n(scales.begin(), 4, std::ranges::max(std::span(scales).first(4)));
  return scales;
}

std::vector<double> default_atols(const Tensor& expected, double rtol, Role role,
                                  DataType precision) {
  // A box's corner near 0 is rounded at the size of the picture, however far that is above it.
  std::vector<double> atols = role == Role::table
                                  ? scales_of_table(expected)
                                  : scales_of(expected, role == Role::boxes ? 8192 : 10);
  // In 16 bits, each term of a small sum has been rounded at the size of the large ones.
  const double share = is_half(precision) ? rtol : rtol / 10;
  std::ranges::transform(atols, atols.begin(), [&](double scale) {
    // Pasting a mask turns the rounding of its box into errors at its edge.
    return role == Role::masks ? rtol * std::max(scale, 1.0) : share * std::max(scale, 1e-3);
  });
  if (role == Role::table && is_half(precision)) {
    std::for_each(atols.begin() + 4, atols.end(),
                  [](double& atol) { atol *= 10; });  // As for other outputs.
  }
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
                                  const Yardstick& yardstick, Role role, const RowPairs* rows) {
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

  if (is_small(expected.type())) {
    return compare_elements(std::move(result.name), in_ordinary_type(actual, copies()),
                            in_ordinary_type(expected, copies()), yardstick, role, rows);
  }

  const auto& [tolerance, precision, ranks_by_size] = yardstick;
  Tally tally{tolerance.rtol.value_or(default_rtol(expected.type(), role, precision)),
              ranks_by_size};
  tally.atols = tolerance.atol ? std::vector{*tolerance.atol}
                               : default_atols(expected, tally.rtol, role, precision);
  // Pasting rounds a box to whole pixels, so a small error in it can move all of its mask.
  tally.movable =
      role == Role::masks && is_half(precision) && !tolerance.atol && aligned.rank() >= 3
          ? &expected
          : nullptr;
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

Tensor in_type_of(const Tensor& like, const Tensor& tensor) {
  return is_float(like.type()) && is_float(tensor.type()) && like.type() != tensor.type() &&
                 has_values(tensor)
             ? converted(tensor, like.type(), copies())
             : tensor;
}

std::string statistics_of(const Tensor& tensor) {
  if (!has_values(tensor) || tensor.element_count() == 0) {
    return describe(tensor);
  }
  double least = infinity;
  double most = -infinity;
  double sum = 0;
  int64_t nans = 0;
  const Tensor wide = in_ordinary_type(tensor, copies());
  AllTypes::visit(wide.type(), [&]<typename T>() {
    for (const T& element : std::span(elements<T>(wide), wide.element_count())) {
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
  if (is_small(tensor.type())) {
    return fmt::format("{}", element_as<float>(tensor, index));
  }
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
