// ONNX Runtime's MatMulNBits and GatherBlockQuantized.
#include <bit>

#include "core/graph/small_weights.h"
#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "ops/small_weights/small_matrix.h"

namespace tare::internal {
namespace {

int64_t checked_block_size(int64_t size) {
  TARE_CHECK_MODEL(size >= small_weights::block_unit && std::has_single_bit<uint64_t>(size),
                   "block_size is {}; expected a power of two from {} on", size,
                   small_weights::block_unit);
  return size;
}

int64_t side_of_matrix(const Node& node, std::string_view key) {
  const int64_t size = node.required(key);
  TARE_CHECK_SUPPORTED(size > 0 && size <= INT32_MAX, "{} is {}; expected 1 to {}", key, size,
                       INT32_MAX);
  return size;
}

ValueId nbits_zero_points(Expander& e, int bits, int64_t columns, int64_t blocks) {
  if (!e.has(3)) {
    return e.scalar(1 << (bits - 1), DataType::uint8);
  }
  if (e.type_of_input(3) == DataType::float32) {
    return e.input(3);
  }
  TARE_CHECK_MODEL(e.type_of_input(3) == DataType::uint8,
                   "expected zero points of uint8 or floats, but got {}",
                   name_of(e.type_of_input(3)));
  const ValueId rows =
      e.add("Reshape", {e.input(3), e.integers({columns, ceil_divide(blocks, 8 / bits)})});
  return e.add(small_weights::unpack, {rows}, {{"bits", bits}, {"length", blocks}});
}

// `accuracy_level` only permits a runtime to round A.
void expand_matmul_nbits(Expander& e) {
  TARE_CHECK_SUPPORTED(!e.has(4), "g_idx is not supported; quantize without reordering the rows");
  TARE_CHECK_MODEL(e.type_of_input(1) == DataType::uint8, "expected weights of uint8, but got {}",
                   name_of(e.type_of_input(1)));
  const int bits = integer_bits(e.node(), 4);
  const int64_t depth = side_of_matrix(e.node(), "K");
  const int64_t columns = side_of_matrix(e.node(), "N");
  const int64_t block = checked_block_size(e.node().required("block_size"));
  const int64_t blocks = ceil_divide(depth, block);

  // Without a Reshape, a constant can still be read in parts.
  const Integers stored{columns, blocks, block / 8 * bits};
  const ValueId weights = e.constant(1) && e.constant(1)->shape == Shape(stored)
                              ? e.input(1)
                              : e.add("Reshape", {e.input(1), e.integers(stored)});
  const ValueId product =
      e.add(small_weights::product,
            {e.input(0), weights, e.input(2), nbits_zero_points(e, bits, columns, blocks)},
            {{"depth", depth},
             {"columns", columns},
             {"bits", bits},
             {"block_size", block},
             {"transB", 1}});
  e.give(0, e.has(5)
                ? e.add("Add", {product, e.add("Reshape", {e.input(5), e.integers({columns})})})
                : product);
}

TARE_SCHEMA = SchemaBuilder("com.microsoft.MatMulNBits")
                  .input("A")
                  .input("B", is::any_type)
                  .input("scales")
                  .input("zero_points", is::any_type | is::optional)
                  .input("g_idx", is::any_type | is::optional)
                  .input("bias", is::optional)
                  .attributes<int64_t>({"K", "N", "bits", "block_size", "accuracy_level"})
                  .expands(expand_matmul_nbits);

/// It dequantizes the whole table, and `keep_weights_small` then puts the Gather first.
void expand_gather_block_quantized(Expander& e) {
  const Node& node = e.node();
  const int bits = integer_bits(node, 4);
  const int64_t block = checked_block_size(node.attribute<int64_t>("block_size", 128));
  const auto axis = node.attribute<int64_t>("quantize_axis", 1);
  const DataType type = e.type_of_input(0);
  TARE_CHECK_MODEL(!e.has(3) || e.type_of_input(3) == type,
                   "expected zero points of {}, but got {}", name_of(type),
                   name_of(e.type_of_input(3)));
  ValueId steps = e.input(0);
  ValueId zeros = e.input(3);
  if (type == DataType::uint8) {
    TARE_CHECK_SUPPORTED(e.constant(0) != nullptr, "expected a table of bytes to be constant");
    const Shape& shape = e.constant(0)->shape;
    const int last = shape.rank() - 1;
    TARE_CHECK_MODEL(resolve_axis(axis, shape.rank()) == last,
                     "quantize_axis is {}; expected the last axis for a table of bytes", axis);
    const int64_t length = checked_multiply(shape[last], 8 / bits);
    steps = e.add(small_weights::unpack, {steps},
                  {{"bits", bits}, {"length", length}, {"centres", int64_t{!e.has(3)}}});
    if (e.has(3)) {
      zeros = e.add(small_weights::unpack, {zeros},
                    {{"bits", bits}, {"length", ceil_divide(length, block)}});
    }
  } else {
    TARE_CHECK_SUPPORTED((type == DataType::int4 || type == DataType::uint4) && bits == 4,
                         "it has {} bits in {}; expected uint8, or 4 bits in int4 or uint4", bits,
                         name_of(type));
  }
  const ValueId table = e.add("DequantizeLinear", {steps, e.input(2), zeros},
                              {{"axis", axis}, {"block_size", block}});
  e.give(0, e.add("Gather", {table, e.input(1)},
                  {{"axis", node.attribute<int64_t>("gather_axis", 0)}}));
}

TARE_SCHEMA = SchemaBuilder("com.microsoft.GatherBlockQuantized")
                  .input("data", is::any_type)
                  .input("indices", is::index)
                  .input("scales")
                  .input("zero_points", is::any_type | is::optional)
                  .attributes<int64_t>({"bits", "block_size", "gather_axis", "quantize_axis"})
                  .expands(expand_gather_block_quantized);

}  // namespace
}  // namespace tare::internal
