// What tare.Attend means. Only a pass makes it, and only where an engine takes it.
#include "core/base/arithmetic.h"
#include "core/op/schema.h"
#include "ops/attention/attention.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/transposed.h"

namespace tare::internal {
namespace {

TARE_SCHEMA =
    SchemaBuilder("tare.Attend")
        .since(0)
        .input("queries")
        .input("keys")
        .input("values")
        .input("factors", is::optional)
        .input("keeps", is::boolean | is::optional)
        .input("terms", is::optional)
        .attributes<Integers>({"queries_perm", "keys_perm", "values_perm", "result_perm"})
        .attributes<float>({"scale", "filler"})
        .attributes<int64_t>(
            {"divides", "keeps_if", "zeroes_nans", "rank", "repeats", "transposes_keys"})
        .shape([](const Node& node, Inputs inputs) { return AttendSizes(node, inputs).result; });

}  // namespace

AttendSizes::AttendSizes(const Node& node, Inputs inputs)
    : repeats(node.attribute<int64_t>("repeats", 1)) {
  constexpr std::array perms{"queries_perm", "keys_perm", "values_perm", "", "", ""};
  std::array<Transposed, input_count> operands;
  for (size_t index = 0; index < input_count; ++index) {
    if (inputs.has(index)) {
      const Shape& shape = inputs[index].shape();
      TARE_CHECK(index > values || shape.rank() >= 2, "expected matrices, but got {}",
                 shape.to_string());
      operands[index] = {node, perms[index], inputs[index]};
    }
  }
  if (auto& [shape, strides] = operands[keys]; node.flag("transposes_keys")) {
    std::swap(shape[shape.rank() - 2], shape[shape.rank() - 1]);
    std::swap(strides[shape.rank() - 2], strides[shape.rank() - 1]);
  }
  if (node.find<int64_t>("repeats") != nullptr) {
    for (const Input shared : {keys, values}) {
      Shape& shape = operands[shared].shape;
      TARE_CHECK(shape.rank() == 4, "expected [batch, heads, tokens, size], but got {}",
                 shape.to_string());
      shape[1] = checked_multiply(shape[1], repeats);
    }
  }
  const MatMulSizes first(operands[queries].shape, operands[keys].shape);
  Shape scores = first.output;
  for (const Input mask : {factors, keeps, terms}) {
    scores = broadcast_shapes(scores, operands[mask].shape);
  }
  TARE_CHECK(node.attribute<int64_t>("rank", scores.rank()) == scores.rank(),
             "its Softmax is not along the last axis of {}", scores.to_string());
  depth = first.depth;
  key_count = scores[scores.rank() - 1];
  product = MatMulSizes(scores, operands[values].shape).output;
  TARE_CHECK(repeats == 1 || product.rank() == 4, "expected a result of four axes, but got {}",
             product.to_string());
  for (size_t index = 0; index < input_count; ++index) {
    input_strides[index] = operands[index].strides_among(product.rank());
  }
  const Integers order = order_of_axes(node, "result_perm", product.rank());
  result = Transposed(product, order).shape;
  const Strides steps = strides_of(result);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result_strides[order[axis]] = steps[axis];
  }
}

}  // namespace tare::internal
