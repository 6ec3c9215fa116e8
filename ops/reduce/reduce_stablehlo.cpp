// The reductions, the global pools, ArgMax and ArgMin in StableHLO.
#include <limits>

#include "ops/reduce/reduce.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

using Summed = IndexTypes::With<float>;

Array folded(Fold fold, const Array& terms, FormContext& c) {
  return reduce(fold, terms, internal::reduce::reduced_axes(c.node, c.inputs()));
}

Form fold_form(Fold fold) {
  return [fold](FormContext& c) { return folded(fold, c[0], c); };
}

Array write_mean(FormContext& c) {
  const Array sum = folded(Fold::sum, c[0], c);
  const int64_t terms = c[0].shape.element_count() / sum.shape.element_count();
  return sum / static_cast<double>(terms);
}

Array write_l1(FormContext& c) { return folded(Fold::sum, apply(Unary::abs, c[0]), c); }
Array write_sum_square(FormContext& c) { return folded(Fold::sum, c[0] * c[0], c); }
Array write_log_sum(FormContext& c) { return apply(Unary::log, folded(Fold::sum, c[0], c)); }

/// The largest term if that is a finite number other than 0, and else `fallback`.
Array scale_of(const Array& terms, FormContext& c, double fallback) {
  const Array largest = folded(Fold::raw_maximum, terms, c);
  const Array is_finite = apply(Unary::abs, largest) < std::numeric_limits<double>::infinity();
  return select(is_finite & unequal(largest, 0), largest, fallback);
}

// These two are scaled, so that no term overflows unless the result does.

Array write_l2(FormContext& c) {
  const Array scale = scale_of(apply(Unary::abs, c[0]), c, 1);
  const Array terms = c[0] / scale;
  return scale * apply(Unary::sqrt, folded(Fold::sum, terms * terms, c));
}

Array write_log_sum_exp(FormContext& c) {
  const Array shift = scale_of(c[0], c, 0);
  return shift + apply(Unary::log, folded(Fold::sum, apply(Unary::exp, c[0] - shift), c));
}

/// NaN wins in both directions.
Array write_arg(FormContext& c) {
  const Array& x = c[0];
  const int axis = resolve_axis(c.node.attribute<int64_t>("axis", 0), x.rank());
  expect_int32_positions(x.shape[axis]);
  const AxisSet axes = AxisSet().set(axis);
  const Array best = reduce(c.node.op == "ArgMax" ? Fold::maximum : Fold::minimum, x, axes);
  const Array wins = equal(x, best) | nans_of(x);
  const Array positions = c.function.positions(x.shape, axis);
  return c.node.flag("select_last_index")
             ? reduce(Fold::maximum, select(wins, positions, 0), axes)
             : reduce(Fold::minimum, select(wins, positions, static_cast<double>(x.shape[axis])),
                      axes);
}

TARE_STABLEHLO("ReduceSum", fold_form(Fold::sum)).types(Summed::values);
TARE_STABLEHLO("ReduceProd", fold_form(Fold::product)).types(Summed::values);
TARE_STABLEHLO("ReduceMax", fold_form(Fold::maximum)).types(Numbers::With<bool>::values);
TARE_STABLEHLO("ReduceMin", fold_form(Fold::minimum)).types(Numbers::With<bool>::values);
TARE_STABLEHLO("ReduceMean", write_mean).types(Float32Type::values);
TARE_STABLEHLO("ReduceL1", write_l1).types(Summed::values);
TARE_STABLEHLO("ReduceL2", write_l2).types(Float32Type::values);
TARE_STABLEHLO("ReduceSumSquare", write_sum_square).types(Summed::values);
TARE_STABLEHLO("ReduceLogSum", write_log_sum).types(Float32Type::values);
TARE_STABLEHLO("ReduceLogSumExp", write_log_sum_exp).types(Float32Type::values);
TARE_STABLEHLO("GlobalAveragePool", write_mean).types(Float32Type::values);
TARE_STABLEHLO("GlobalMaxPool", fold_form(Fold::maximum)).types(Float32Type::values);
TARE_STABLEHLO("ArgMax", write_arg).types(Numbers::values);
TARE_STABLEHLO("ArgMin", write_arg).types(Numbers::values);

}  // namespace
}  // namespace tare::internal::hlo
