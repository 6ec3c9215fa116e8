#include "ops/optimised/key_mask.h"

#include "core/op/expander.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

int64_t token_count(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  TARE_CHECK(shape.rank() >= 3, "expected axes for the batch, the tokens and more, but got {}",
             shape.to_string());
  return shape[shape.rank() - 2];
}

Shape key_mask_shape(const Node& /*node*/, Inputs inputs) {
  const KeyMaskSizes sizes(inputs);
  return {sizes.batch, 1, sizes.rows, sizes.columns};
}

TARE_OP(tare.KeyMask)
    .input("mask", is::index)
    .input("queries", only_for_its_shape)
    .input("keys", only_for_its_shape)
    .input("past", only_for_its_shape | is::optional)
    .outputs({DataType::float32})
    .attributes<float>({"filler"})
    .shape(key_mask_shape);
TARE_KERNEL(tare.KeyMask, cpu, KeyMaskKernel<OnCpu>);

}  // namespace

KeyMaskSizes::KeyMaskSizes(Inputs inputs) {
  const Shape& mask = inputs[0].shape();
  const int64_t queries = token_count(inputs[1]);
  batch = inputs[1].shape()[0];
  columns = checked_add(token_count(inputs[2]), inputs.has(3) ? token_count(inputs[3]) : 0);
  // The longest list goes on with offsets for packed tokens, which only some GPU kernels read.
  if (mask == Shape{batch} || mask == Shape{3 * batch + 2}) {
    form = Form::ends;
  } else if (mask == Shape{2 * batch}) {
    form = Form::ends_and_starts;
  } else if (mask == Shape{batch, queries, columns}) {
    rows = queries;
  } else if (mask == Shape{batch, 1} || mask == Shape{1, 1}) {
    batch = mask[0];
    columns = 1;
  } else {
    TARE_CHECK(mask == Shape({batch, columns}),
               "expected a mask of shape [{0}], [{1}], [{0}, {3}] or [{0}, {2}, {3}], but got {4}",
               batch, 2 * batch, queries, columns, mask.to_string());
  }
}

}  // namespace tare::internal
