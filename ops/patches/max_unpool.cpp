// MaxUnpool, as an expansion that scatters into zeros.
#include <limits>

#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "ops/conv/window.h"

namespace tare::internal {
namespace {

/// ScatterElements would count a negative index from the end. It refuses what takes its place.
ValueId refusing_negatives(Expander& e, ValueId indices) {
  return e.add("Where", {e.add("Less", {indices, e.integer(0)}),
                         e.integer(std::numeric_limits<int64_t>::max()), indices});
}

/// MaxUnpool undoes a window as a ConvTranspose with these weights would.
Shape unpooling_weights(const Node& node) {
  return concatenate({1, 1}, Shape(node.integers("kernel_shape")));
}

/// A view of the values in one row, once the inputs have been checked.
Shape pooled_values_shape(const Node& node, Inputs inputs) {
  const Shape& pooled = inputs[0].shape();
  const Window window = WindowAttributes(node).transposed_over(pooled, unpooling_weights(node));
  const Shape output = window.output_shape(pooled[0], pooled[1]);
  TARE_CHECK(inputs[1].shape() == pooled, "expected indices of shape {}, but got {}",
             pooled.to_string(), inputs[1].shape().to_string());
  TARE_CHECK_SUPPORTED(!inputs.has(2) || Shape(read_integers(inputs[2])) == output,
                       "output_shape is not the {} that the attributes give, and runtimes differ "
                       "on which of the two the indices count in",
                       output.to_string());
  return {pooled.element_count()};
}

void expand_max_unpool(Expander& e) {
  const Node& node = e.node();
  Window window = WindowAttributes(node).of_weights(unpooling_weights(node));
  Integers factors{1, 1};
  Integers addends{0, 0};
  for (int index = 0; index < window.rank; ++index) {
    const WindowAxis& axis = window.axis(index);
    factors.push_back(axis.stride);
    addends.push_back(axis.kernel - axis.stride - axis.pad_before - axis.pad_after);
  }
  const ValueId values =
      e.add("tare.PooledValues", {e.input(0), e.input(1), e.input(2)}, node.attributes);
  const ValueId stretched = e.add("Mul", {e.add("Shape", {e.input(0)}), e.integers(factors)});
  const ValueId shape = e.add("Add", {stretched, e.integers(addends)});
  const ValueId zeros = e.add("Expand", {e.scalar(0), e.add("ReduceProd", {shape})});
  const ValueId indices =
      refusing_negatives(e, e.cast(e.shaped_like(e.input(1), values), DataType::int64));
  e.give(0, e.add("Reshape", {e.add("ScatterElements", {zeros, indices, values}), shape},
                  {{"allowzero", 1}}));
}

TARE_SCHEMA = helper_view("tare.PooledValues", pooled_values_shape)
                  .input("I", only_for_its_shape)
                  .input("output_shape", is::sizes | is::optional)
                  .attributes<Integers>({"kernel_shape", "pads", "strides"});
TARE_OP(MaxUnpool)
    .since(9)
    .input("X")
    .input("I", is::index)
    .input("output_shape", is::index | is::optional)
    .attributes<Integers>({"kernel_shape", "pads", "strides"})
    .expands(expand_max_unpool)
    .keeps_halves();

}  // namespace
}  // namespace tare::internal
