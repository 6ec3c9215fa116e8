// The inputs of the operators that compute on 8-bit integers, for the passes and their kernels.
#pragma once

#include <cstdint>

/// tare.IntegerConv and tare.IntegerMatMul. The first three lie where a Conv has them.
namespace tare::internal::integer_input {
enum Position : uint8_t { x, w, bias, x_zero, w_zero, x_scale, w_scale, y_scale, y_zero, count };
}  // namespace tare::internal::integer_input

/// tare.IntegerAdd.
namespace tare::internal::addend_input {
enum Position : uint8_t { a, b, a_scale, a_zero, b_scale, b_zero, y_scale, y_zero, count };
}  // namespace tare::internal::addend_input

namespace tare::internal {
/// An accelerator's engine for the products. Asking for it by name has QDQ pairs folded there.
inline constexpr const char* integer_engine = "integer";
}  // namespace tare::internal
