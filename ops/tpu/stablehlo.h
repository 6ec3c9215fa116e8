// Writes a StableHLO function. The text has no promise of stability, so only stablehlo.cpp spells
// it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/graph/node.h"
#include "core/tensor/axes.h"

namespace tare::internal::hlo {

class Function;

/// An argument of a function, or the result of one of its operations.
struct Array {
  Function* function = nullptr;
  int id = 0;
  DataType type = DataType::undefined;
  Shape shape;

  int rank() const { return shape.rank(); }
};

class Function {
 public:
  Array argument(DataType type, const Shape& shape);
  /// From a host tensor.
  Array constant(const Tensor& tensor);
  Array scalar(DataType type, double value);
  Array indices(std::span<const int32_t> values);
  Array floats(std::span<const float> values);
  /// Each element's position along the axis, as int32.
  Array positions(const Shape& shape, int axis);

  /// The whole module.
  std::string text(std::span<const Array> results) const;

  /// For the functions below. `details` are the operation's regions and attributes.
  Array add(std::string_view operation, std::span<const Array> operands, std::string_view details,
            DataType type, const Shape& shape);

 private:
  std::vector<Array> arguments_;
  std::string body_;
  int next_id_ = 0;
};

/// Whether a function may have arrays of that type.
bool has_type(DataType type);

// Elementwise operations. They broadcast by NumPy's rule, and a number takes the other's type.

enum class Unary : uint8_t {
  abs,
  negate,
  sign,
  ceil,
  floor,
  round_to_even,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  logistic,
  sin,
  cos,
  tanh,
  invert
};
/// The raw maximum and minimum may lose a NaN. An integer's division by 0 has some value.
enum class Binary : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  remainder,
  power,
  atan2,
  raw_maximum,
  raw_minimum,
  both,
  either,
  just_one
};
enum class Comparison : uint8_t { equal, unequal, less, less_or_equal, greater, greater_or_equal };

class Operand {
 public:
  Operand(const Array& array) : array_(array) {}  // NOLINT(*-explicit-*)
  Operand(double number) : number_(number) {}     // NOLINT(*-explicit-*)

  /// At least one of the two is an array.
  Array beside(const Operand& other) const;

 private:
  Array array_;
  double number_ = 0;
};

Array apply(Unary operation, const Array& x);
Array apply(Binary operation, const Operand& a, const Operand& b);
Array compare(Comparison comparison, const Operand& a, const Operand& b);
Array select(const Array& condition, const Operand& if_true, const Operand& if_false);
/// Floats become integers as they do in tare. A result in 16 bits is sure to be rounded.
Array convert_to(DataType type, const Array& x);

inline Array operator+(const Operand& a, const Operand& b) { return apply(Binary::add, a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return apply(Binary::subtract, a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return apply(Binary::multiply, a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return apply(Binary::divide, a, b); }
inline Array operator&(const Array& a, const Array& b) { return apply(Binary::both, a, b); }
inline Array operator|(const Array& a, const Array& b) { return apply(Binary::either, a, b); }
inline Array operator-(const Array& x) { return apply(Unary::negate, x); }
inline Array operator<(const Operand& a, const Operand& b) {
  return compare(Comparison::less, a, b);
}
inline Array operator>(const Operand& a, const Operand& b) {
  return compare(Comparison::greater, a, b);
}
inline Array operator<=(const Operand& a, const Operand& b) {
  return compare(Comparison::less_or_equal, a, b);
}
inline Array operator>=(const Operand& a, const Operand& b) {
  return compare(Comparison::greater_or_equal, a, b);
}
inline Array equal(const Operand& a, const Operand& b) { return compare(Comparison::equal, a, b); }
inline Array unequal(const Operand& a, const Operand& b) {
  return compare(Comparison::unequal, a, b);
}
inline Array nans_of(const Array& x) { return unequal(x, x); }

/// Keeps a constant divisor from becoming a factor, after which 49 / 49 would not be 1.
Array divide_exactly(const Array& a, const Array& b);
/// NaN wins in these two.
Array maximum(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);

// Operations that move elements.

Array reshape(const Array& x, const Shape& shape);
Array broadcast(const Array& x, const Shape& shape);
/// A list, shaped to broadcast along that axis of an array of `rank` axes.
Array along_axis(const Array& list, int axis, int rank);
Array transpose(const Array& x, const Integers& order);
Array reverse(const Array& x, const Integers& axes);
/// `shape` elements from `starts` on. The steps are positive, and by default 1.
Array slice(const Array& x, const Integers& starts, const Shape& shape, Integers steps = {});
/// Puts x at `starts` within `shape`, and the scalar `filler` around it.
Array pad(const Array& x, const Array& filler, const Integers& starts, const Shape& shape);
Array join_along(std::span<const Array> parts, int axis);
/// The axis gives way to those of the indices. An index out of range reads the nearest end.
Array take(const Array& x, const Array& indices, int axis);
/// The same for the leading axes, with a tuple along the last axis of the indices.
Array take_tuples(const Array& x, const Array& indices);

// Operations that combine elements.

enum class Fold : uint8_t { sum, product, maximum, minimum, raw_maximum };

/// How a window slides along one spatial axis. Padding may be negative for a convolution.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  /// The distance that the input's elements are first put at.
  int64_t spread = 1;
};

/// The axes stay, with size 1. Booleans have a maximum and a minimum.
Array reduce(Fold fold, const Array& x, const AxisSet& axes);
/// Over the last axes. The padding changes no result.
Array reduce_windows(Fold fold, const Array& x, std::span<const Slide> slides, const Shape& shape);

// These two give float32, and round no float32 factor.

/// Sums over an axis of each. The first `batch_axes` are shared, and the others are a's, then b's.
Array dot(const Array& a, int a_axis, const Array& b, int b_axis, int batch_axes = 0);
/// In ONNX's order of axes.
Array convolve(const Array& x, const Array& weights, std::span<const Slide> slides, int64_t groups,
               const Shape& shape);

}  // namespace tare::internal::hlo
