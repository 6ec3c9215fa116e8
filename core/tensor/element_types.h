// Sets of element types, and the step from a DataType to the C++ type.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/base/check.h"
#include "core/tensor/half.h"
#include "tare/tensor.h"

namespace tare::internal {

template <typename... Types>
struct TypeList {
  static constexpr std::array<DataType, sizeof...(Types)> values{data_type_of<Types>...};

  template <typename... More>
  using With = TypeList<Types..., More...>;

  /// Calls `visitor.operator()<T>()` with the T that `type` stands for.
  template <typename Visitor>
  static void visit(DataType type, const Visitor& visitor) {
    const bool found =
        ((type == data_type_of<Types> && (visitor.template operator()<Types>(), true)) || ...);
    TARE_CHECK_SUPPORTED(found, "type {} is not supported here", name_of(type));
  }
};

using Float32Type = TypeList<float>;
using BooleanType = TypeList<bool>;
using FloatTypes = TypeList<float, double>;
using IndexTypes = TypeList<int32_t, int64_t>;
using IntegerTypes = IndexTypes::With<int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using NumberTypes = IntegerTypes::With<float, double>;
using NumberOrBooleanTypes = NumberTypes::With<bool>;
/// But for those of small_types.h, which have no C++ type.
using AllTypes = NumberOrBooleanTypes::With<Float16, BFloat16>;

/// For code that only moves elements: calls the visitor with an unsigned type of the same size.
/// Such code relies on the build's -fno-strict-aliasing.
template <typename Visitor>
void visit_by_size(DataType type, const Visitor& visitor) {
  switch (size_of(type)) {
    case 1:
      return visitor.template operator()<uint8_t>();
    case 2:
      return visitor.template operator()<uint16_t>();
    case 4:
      return visitor.template operator()<uint32_t>();
    default:
      return visitor.template operator()<uint64_t>();
  }
}

/// A cast that is defined for every value: a float out of an integer's range saturates, and NaN
/// becomes 0.
template <typename To, typename From>
constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From> || HalfFloat<To>) {
    const auto wide = static_cast<float>(value);
    if constexpr (HalfFloat<To>) {
      return To(wide);
    } else {
      return convert<To>(wide);
    }
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    if (value > static_cast<From>(Limits::lowest())) {
      return static_cast<To>(value);
    }
    return value < 0 ? Limits::lowest() : To{0};
  } else {
    return static_cast<To>(value);
  }
}

/// Refuses the numbers of types that tare lacks.
DataType data_type_from_onnx(int64_t number);

}  // namespace tare::internal
