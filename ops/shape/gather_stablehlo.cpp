// The Gathers in StableHLO. Its own gather clamps an index, so each is checked first.
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

int gathered_axis(const FormContext& c) {
  return resolve_axis(c.node.attribute<int64_t>("axis", 0), c[0].rank());
}

Array write_gather(FormContext& c) {
  const int axis = gathered_axis(c);
  return take(c[0], c.checked_indices(c[1], c[0].shape[axis]), axis);
}

Array write_gather_elements(FormContext& c) {
  const Shape column = concatenate(c[1].shape, {1});
  std::vector<Array> columns;
  columns.reserve(c[0].rank());
  for (int axis = 0; axis < c[0].rank(); ++axis) {
    columns.push_back(axis == gathered_axis(c)
                          ? reshape(c.checked_indices(c[1], c[0].shape[axis]), column)
                          : c.function.positions(column, axis));
  }
  return take_tuples(c[0], join_along(columns, c[1].rank()));
}

Array write_gather_nd(FormContext& c) {
  const int last = c[1].rank() - 1;
  const auto batch_axes = static_cast<int>(c.node.attribute<int64_t>("batch_dims", 0));
  Shape column = c[1].shape;
  column[last] = 1;
  // A leading axis of size 1 lets a tuple be empty.
  std::vector<Array> columns{c.function.positions(column, last)};
  for (int axis = 0; axis < batch_axes; ++axis) {
    columns.push_back(c.function.positions(column, axis));
  }
  Integers starts(c[1].rank());
  for (int place = 0; place < c[1].shape[last]; ++place) {
    starts[last] = place;
    columns.push_back(
        c.checked_indices(slice(c[1], starts, column), c[0].shape[batch_axes + place]));
  }
  return take_tuples(reshape(c[0], concatenate({1}, c[0].shape)), join_along(columns, last));
}

TARE_STABLEHLO("Gather", write_gather);
TARE_STABLEHLO("GatherElements", write_gather_elements);
TARE_STABLEHLO("GatherND", write_gather_nd);

}  // namespace
}  // namespace tare::internal::hlo
