// Compares two tensors element by element.
#pragma once

#include <span>

#include "tare/compare.h"

namespace tare::internal {

/// What an output holds decides its default tolerance.
enum class Role : uint8_t { other, boxes, masks, table };

/// How elements are judged.
struct Yardstick {
  Tolerance tolerance;
  /// That of the run, which decides the defaults too.
  DataType precision = DataType::float32;
  /// The worst error is then the largest, and not that which is furthest past its tolerance.
  bool ranks_by_size = false;
};

/// Which rows go together, and the axis that they lie along. The axes before it have size 1.
struct RowPairs {
  int axis = 0;
  std::span<const std::pair<int64_t, int64_t>> pairs;
};

/// Replaces the parts of `lower` that `upper` sets.
inline void put_over(const Tolerance& upper, Tolerance& lower) {
  lower = {upper.rtol ? upper.rtol : lower.rtol, upper.atol ? upper.atol : lower.atol};
}

/// With `rows`, only those are compared, and the tensors may differ on that axis.
OutputComparison compare_elements(std::string name, const Tensor& actual, const Tensor& expected,
                                  const Yardstick& yardstick, Role role = Role::other,
                                  const RowPairs* rows = nullptr);

/// Floats in the type of `like`, if that is another type of floats. Anything else stays as it is.
Tensor in_type_of(const Tensor& like, const Tensor& tensor);

/// As in "float32 [1, 3]: -1 to 2, mean 0.5".
std::string statistics_of(const Tensor& tensor);

/// In full for an integer, and with the digits that tell floats apart.
std::string element_text(const Tensor& tensor, int64_t index);

}  // namespace tare::internal
