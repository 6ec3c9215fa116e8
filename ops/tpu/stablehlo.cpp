// Operations are in MLIR's generic form, which changes less than each one's own.
#include "ops/tpu/stablehlo.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/base/join.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"

namespace tare::internal::hlo {
namespace {

/// float64 is not among them, since a TPU has none.
using ElementTypes = IntegerTypes::With<bool, float, Float16, BFloat16>;

bool is_unsigned(DataType type) {
  return type == DataType::boolean || name_of(type).starts_with('u');
}

/// A comparison may leave this out, but XLA then compares constants as if they were unsigned.
std::string_view order_of(DataType type) {
  if (is_float(type)) {
    return "FLOAT";
  }
  return is_unsigned(type) ? "UNSIGNED" : "SIGNED";
}

std::string element_name(DataType type) {
  switch (type) {
    case DataType::boolean:
      return "i1";
    case DataType::bfloat16:
      return "bf16";
    case DataType::float16:
    case DataType::float32:
      return fmt::format("f{}", 8 * size_of(type));
    default:
      return fmt::format("{}i{}", is_unsigned(type) ? "u" : "", 8 * size_of(type));
  }
}

std::string type_text(DataType type, const Shape& shape) {
  std::string text = "tensor<";
  for (const int64_t size : shape) {
    text += fmt::format("{}x", size);
  }
  return text + element_name(type) + ">";
}

std::string type_of(const Array& array) { return type_text(array.type, array.shape); }
std::string id_of(const Array& array) { return fmt::format("%v{}", array.id); }

std::string numbers(std::span<const int64_t> values) {
  return join(values, [](int64_t value) { return std::to_string(value); });
}

std::string list(std::span<const int64_t> values) {
  return values.empty() ? "array<i64>" : "array<i64: " + numbers(values) + ">";
}

Integers axes_between(int first, int last) {
  Integers axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// `lead` times 1, and then that field of each.
std::string list_of(std::span<const Slide> slides, int64_t Slide::* field, size_t lead = 0) {
  Integers values(lead, 1);
  for (const Slide& slide : slides) {
    values.push_back(slide.*field);
  }
  return list(values);
}

std::string padding_of(std::span<const Slide> slides, size_t lead = 0) {
  std::vector<Slide> all(lead);
  all.insert(all.end(), slides.begin(), slides.end());
  const auto pair = [](const Slide& slide) {
    return fmt::format("[{}, {}]", slide.pad_before, slide.pad_after);
  };
  return fmt::format("dense<[{}]> : tensor<{}x2xi64>", join(all, pair), all.size());
}

/// By default a TPU multiplies float32 in bfloat16.
std::string precision_for(const Array& factor) {
  return fmt::format("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                     factor.type == DataType::bfloat16 ? "DEFAULT" : "HIGHEST");
}

Array on(const Array& x, std::string_view operation, std::string_view attributes,
         const Shape& shape) {
  return x.function->add(operation, std::array{x}, fmt::format("{{{}}}", attributes), x.type,
                         shape);
}

std::string_view name_of_binary(Binary operation) {
  constexpr std::array names{"add",   "subtract", "multiply", "divide", "remainder", "power",
                             "atan2", "maximum",  "minimum",  "and",    "or",        "xor"};
  return names.at(static_cast<size_t>(operation));
}

std::array<Array, 2> broadcast_together(const Operand& a, const Operand& b) {
  const Array left = a.beside(b);
  const Array right = b.beside(a);
  const Shape shape = broadcast_shapes(left.shape, right.shape);
  return {broadcast(left, shape), broadcast(right, shape)};
}

Array extreme(Binary raw, const Operand& a, const Operand& b) {
  const Array left = a.beside(b);
  const Array right = b.beside(a);
  const Array result = apply(raw, left, right);
  return is_float(result.type) ? select(nans_of(left), left, select(nans_of(right), right, result))
                               : result;
}

/// `details` are all but the region.
Array fold_by(std::string_view operation, Fold fold, const Array& x, std::string_view details,
              const Shape& shape) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array steps{Binary::add, Binary::multiply, Binary::raw_maximum,
                             Binary::raw_minimum, Binary::raw_maximum};
  constexpr std::array starts{0.0, 1.0, -infinity, infinity, -infinity};
  Binary step = steps.at(static_cast<size_t>(fold));
  double start = starts.at(static_cast<size_t>(fold));
  if (x.type == DataType::boolean) {
    step = fold == Fold::minimum ? Binary::both : Binary::either;
    start = fold == Fold::minimum ? 1 : 0;
  }
  const std::string region = fmt::format(
      "({{ ^bb0(%a: {0}, %b: {0}): %c = \"stablehlo.{1}\"(%a, %b) : ({0}, {0}) -> {0} "
      "\"stablehlo.return\"(%c) : ({0}) -> () }}) {{{2}}}",
      type_text(x.type, {}), name_of_binary(step), details);
  const Array result = x.function->add(operation, std::array{x, x.function->scalar(x.type, start)},
                                       region, x.type, shape);
  if (!is_float(x.type) || (fold != Fold::maximum && fold != Fold::minimum)) {
    return result;
  }
  return select(fold_by(operation, Fold::maximum, nans_of(x), details, shape),
                std::numeric_limits<double>::quiet_NaN(), result);
}

/// The axes in [first, last) give way to those of the indices before `tuple_axis`.
Array gather(const Array& x, const Array& indices, int first, int last, int tuple_axis) {
  const Shape shape = concatenate(
      concatenate(sub_shape(x.shape, 0, first), sub_shape(indices.shape, 0, tuple_axis)),
      sub_shape(x.shape, last, x.rank()));
  if (x.shape.element_count() == 0) {
    return broadcast(x.function->scalar(x.type, 0), shape);
  }
  Integers kept = axes_between(0, first);
  std::ranges::copy(axes_between(first + tuple_axis, shape.rank()), std::back_inserter(kept));
  Integers sizes(x.shape.begin(), x.shape.end());
  std::fill(sizes.begin() + first, sizes.begin() + last, 1);
  return x.function->add(
      "gather", std::array{x, indices},
      fmt::format("{{dimension_numbers = #stablehlo.gather<offset_dims = [{0}], "
                  "collapsed_slice_dims = [{1}], start_index_map = [{1}], index_vector_dim = {2}>, "
                  "slice_sizes = {3}}}",
                  numbers(kept), numbers(axes_between(first, last)), tuple_axis, list(sizes)),
      x.type, shape);
}

template <typename T>
Tensor list_tensor(std::span<const T> values) {
  return {data_type_of<T>, {std::ssize(values)}, const_cast<T*>(values.data())};
}

}  // namespace

bool has_type(DataType type) { return std::ranges::count(ElementTypes::values, type) > 0; }

Array Function::argument(DataType type, const Shape& shape) {
  return arguments_.emplace_back(Array{this, next_id_++, type, shape});
}

Array Function::constant(const Tensor& tensor) {
  if (tensor.element_count() == 0) {
    return broadcast(scalar(tensor.type(), 0), tensor.shape());
  }
  // As bytes, since decimal text has no infinity. Booleans would be packed, so they go as uint8.
  const DataType stored = tensor.type() == DataType::boolean ? DataType::uint8 : tensor.type();
  std::string bytes;
  for (const uint8_t byte : std::span(elements<uint8_t>(tensor), tensor.byte_count())) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    bytes += {digits[byte / 16], digits[byte % 16]};
  }
  const std::string value =
      fmt::format("{{value = dense<\"0x{}\"> : {}}}", bytes, type_text(stored, tensor.shape()));
  return convert_to(tensor.type(), add("constant", {}, value, stored, tensor.shape()));
}

Array Function::scalar(DataType type, double value) {
  if (type == DataType::boolean) {
    return add("constant", {}, fmt::format("{{value = dense<{}> : tensor<i1>}}", value != 0), type,
               {});
  }
  uint64_t bits = 0;
  ElementTypes::visit(type, [&]<typename T>() {
    const T element = convert<T>(value);
    std::memcpy(&bits, &element, sizeof element);
  });
  return constant({type, {}, &bits});
}

Array Function::indices(std::span<const int32_t> values) { return constant(list_tensor(values)); }

Array Function::floats(std::span<const float> values) { return constant(list_tensor(values)); }

Array Function::positions(const Shape& shape, int axis) {
  return add("iota", {}, fmt::format("{{iota_dimension = {} : i64}}", axis), DataType::int32,
             shape);
}

Array Function::add(std::string_view operation, std::span<const Array> operands,
                    std::string_view details, DataType type, const Shape& shape) {
  const Array result{this, next_id_++, type, shape};
  body_ += fmt::format("  {} = \"stablehlo.{}\"({}) {} : ({}) -> {}\n", id_of(result), operation,
                       join(operands, id_of), details, join(operands, type_of), type_of(result));
  return result;
}

std::string Function::text(std::span<const Array> results) const {
  const auto declared = [](const Array& array) { return id_of(array) + ": " + type_of(array); };
  return fmt::format("func.func @main({0}) -> ({1}) {{\n{2}  return {3} : {1}\n}}\n",
                     join(arguments_, declared), join(results, type_of), body_,
                     join(results, id_of));
}

Array Operand::beside(const Operand& other) const {
  return array_.function != nullptr ? array_
                                    : other.array_.function->scalar(other.array_.type, number_);
}

Array apply(Unary operation, const Array& x) {
  constexpr std::array names{"abs",  "negate",       "sign",
                             "ceil", "floor",        "round_nearest_even",
                             "sqrt", "exponential",  "exponential_minus_one",
                             "log",  "log_plus_one", "logistic",
                             "sine", "cosine",       "tanh",
                             "not"};
  return x.function->add(names.at(static_cast<size_t>(operation)), std::array{x}, "", x.type,
                         x.shape);
}

Array apply(Binary operation, const Operand& a, const Operand& b) {
  const std::array pair = broadcast_together(a, b);
  return pair[0].function->add(name_of_binary(operation), pair, "", pair[0].type, pair[0].shape);
}

Array compare(Comparison comparison, const Operand& a, const Operand& b) {
  constexpr std::array names{"EQ", "NE", "LT", "LE", "GT", "GE"};
  const std::array pair = broadcast_together(a, b);
  return pair[0].function->add(
      "compare", pair,
      fmt::format("{{comparison_direction = #stablehlo<comparison_direction {}>, "
                  "compare_type = #stablehlo<comparison_type {}>}}",
                  names.at(static_cast<size_t>(comparison)), order_of(pair[0].type)),
      DataType::boolean, pair[0].shape);
}

Array select(const Array& condition, const Operand& if_true, const Operand& if_false) {
  const Array one = if_true.beside(if_false);
  const Array other = if_false.beside(if_true);
  const Shape shape = broadcast_shapes(condition.shape, broadcast_shapes(one.shape, other.shape));
  return condition.function->add(
      "select",
      std::array{broadcast(condition, shape), broadcast(one, shape), broadcast(other, shape)}, "",
      one.type, shape);
}

Array convert_to(DataType type, const Array& x) {
  if (type == x.type) {
    return x;
  }
  if (type == DataType::boolean) {
    return unequal(x, 0);
  }
  // XLA drops a conversion to 16 bits that is converted back. A barrier stops that, and fusion too.
  const bool is_cut = type == DataType::bfloat16 && x.type == DataType::float32;
  const Array source = is_cut ? on(x, "reduce_precision",
                                   "exponent_bits = 8 : i32, mantissa_bits = 7 : i32", x.shape)
                              : x;
  const Array result = x.function->add("convert", std::array{source}, "", type, x.shape);
  return is_half(type) && !is_cut ? on(result, "optimization_barrier", "", x.shape) : result;
}

Array divide_exactly(const Array& a, const Array& b) {
  return a / (is_float(b.type) ? on(b, "optimization_barrier", "", b.shape) : b);
}

Array maximum(const Operand& a, const Operand& b) { return extreme(Binary::raw_maximum, a, b); }

Array minimum(const Operand& a, const Operand& b) { return extreme(Binary::raw_minimum, a, b); }

Array reshape(const Array& x, const Shape& shape) {
  return x.shape == shape ? x : on(x, "reshape", "", shape);
}

Array broadcast(const Array& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  const Integers axes = axes_between(shape.rank() - x.rank(), shape.rank());
  return on(x, "broadcast_in_dim", "broadcast_dimensions = " + list(axes), shape);
}

Array along_axis(const Array& list, int axis, int rank) {
  Shape shape = list.shape;
  while (shape.rank() < rank - axis) {
    shape.push_back(1);
  }
  return reshape(list, shape);
}

Array transpose(const Array& x, const Integers& order) {
  Shape shape;
  for (const int64_t axis : order) {
    shape.push_back(x.shape[static_cast<int>(axis)]);
  }
  return on(x, "transpose", "permutation = " + list(order), shape);
}

Array reverse(const Array& x, const Integers& axes) {
  return axes.empty() ? x : on(x, "reverse", "dimensions = " + list(axes), x.shape);
}

Array slice(const Array& x, const Integers& starts, const Shape& shape, Integers steps) {
  steps.resize(x.rank(), 1);
  Integers limits = starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    limits[axis] += shape[axis] > 0 ? (shape[axis] - 1) * steps[axis] + 1 : 0;
  }
  return on(x, "slice",
            fmt::format("start_indices = {}, limit_indices = {}, strides = {}", list(starts),
                        list(limits), list(steps)),
            shape);
}

Array pad(const Array& x, const Array& filler, const Integers& starts, const Shape& shape) {
  Integers after(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    after[axis] = shape[axis] - x.shape[axis] - starts[axis];
  }
  return x.function->add(
      "pad", std::array{x, filler},
      fmt::format("{{edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}}}",
                  list(starts), list(after), list(Integers(x.rank()))),
      x.type, shape);
}

Array join_along(std::span<const Array> parts, int axis) {
  Shape shape = parts[0].shape;
  for (const Array& part : parts.subspan(1)) {
    shape[axis] += part.shape[axis];
  }
  return parts[0].function->add("concatenate", parts, fmt::format("{{dimension = {} : i64}}", axis),
                                parts[0].type, shape);
}

Array take(const Array& x, const Array& indices, int axis) {
  return gather(x, indices, axis, axis + 1, indices.rank());
}

Array take_tuples(const Array& x, const Array& indices) {
  const int last = indices.rank() - 1;
  return gather(x, indices, 0, static_cast<int>(indices.shape[last]), last);
}

Array reduce(Fold fold, const Array& x, const AxisSet& axes) {
  Integers listed;
  Shape rest;
  Shape kept = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[axis]) {
      listed.push_back(axis);
      kept[axis] = 1;
    } else {
      rest.push_back(x.shape[axis]);
    }
  }
  return listed.empty()
             ? x
             : reshape(fold_by("reduce", fold, x, "dimensions = " + list(listed), rest), kept);
}

Array reduce_windows(Fold fold, const Array& x, std::span<const Slide> slides, const Shape& shape) {
  const size_t lead = x.rank() - slides.size();
  return fold_by(
      "reduce_window", fold, x,
      fmt::format(
          "window_dimensions = {}, window_strides = {}, window_dilations = {}, padding = {}",
          list_of(slides, &Slide::size, lead), list_of(slides, &Slide::stride, lead),
          list_of(slides, &Slide::dilation, lead), padding_of(slides, lead)),
      shape);
}

Array dot(const Array& a, int a_axis, const Array& b, int b_axis, int batch_axes) {
  const auto others = [](const Array& x, int first, int summed) {
    return concatenate(sub_shape(x.shape, first, summed), sub_shape(x.shape, summed + 1, x.rank()));
  };
  return a.function->add(
      "dot_general", std::array{a, b},
      fmt::format("{{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], "
                  "rhs_batching_dimensions = [{0}], lhs_contracting_dimensions = [{1}], "
                  "rhs_contracting_dimensions = [{2}]>, {3}}}",
                  numbers(axes_between(0, batch_axes)), a_axis, b_axis, precision_for(a)),
      DataType::float32, concatenate(others(a, 0, a_axis), others(b, batch_axes, b_axis)));
}

Array convolve(const Array& x, const Array& weights, std::span<const Slide> slides, int64_t groups,
               const Shape& shape) {
  return x.function->add(
      "convolution", std::array{x, weights},
      fmt::format("{{dimension_numbers = #stablehlo.conv<[b, f, {0}]x[o, i, {0}]->[b, f, {0}]>, "
                  "window_strides = {1}, padding = {2}, lhs_dilation = {3}, rhs_dilation = {4}, "
                  "feature_group_count = {5} : i64, batch_group_count = 1 : i64, {6}}}",
                  numbers(axes_between(0, x.rank() - 2)), list_of(slides, &Slide::stride),
                  padding_of(slides), list_of(slides, &Slide::spread),
                  list_of(slides, &Slide::dilation), groups, precision_for(x)),
      DataType::float32, shape);
}

}  // namespace tare::internal::hlo
