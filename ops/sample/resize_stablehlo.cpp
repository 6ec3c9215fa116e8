// Resize in StableHLO, one axis at a time. The host works out the positions, as for every device.
#include "ops/sample/resize_filter.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

Array filtered(const Array& x, int axis, const ResizeSampling& sampling, ResizePass pass) {
  pass.inner = 1;  // So that a tap's offset is its position.
  const int64_t length = pass.axis.output;
  std::vector<ResizeTap> taps(table_length(checked_multiply(length, pass.taps)));
  std::vector<int32_t> firsts(length);
  for (int64_t position = 0; position < length; ++position) {
    FindResizeTaps{sampling, pass, taps.data()}(position);
    firsts[position] = taps[position * pass.taps].offset < 0 ? -1 : 0;
  }
  std::vector<float> weights(taps.size());
  std::ranges::transform(taps, weights.begin(),
                         [](const ResizeTap& tap) { return static_cast<float>(tap.weight); });

  const Array terms =
      remap(x, axis, std::ssize(taps), [&](int64_t tap) { return taps[tap].offset; }) *
      along_axis(x.function->floats(weights), axis, x.rank());
  const AxisSplit around(x.shape, axis);
  Shape shape = x.shape;
  shape[axis] = length;
  const Array sums =
      reshape(reduce(Fold::sum, reshape(terms, {around.outer, length, pass.taps, around.inner}),
                     AxisSet().set(2)),
              shape);
  return std::ranges::count(firsts, -1) == 0
             ? sums
             : select(along_axis(x.function->indices(firsts) < 0, axis, x.rank()),
                      sampling.extrapolation_value, sums);
}

Array write_resize(FormContext& c) {
  const ResizeAttributes attributes(c.node);
  const ResizeSampling& sampling = attributes.sampling;
  const ResizeAxes axes = attributes.axes_of(c.inputs());
  const std::vector<ResizePass> passes = resize_passes(attributes, c.inputs());
  auto pass = passes.begin();
  Array x = c[0];
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto nearest = [&](int64_t place) {
      return sampling.nearest_source_of(axes[axis], place);
    };
    if (!axes[axis].is_unchanged()) {
      x = sampling.mode == ResizeSampling::Mode::nearest
              ? remap(x, axis, axes[axis].output, nearest, sampling.extrapolation_value)
              : filtered(x, axis, sampling, *pass++);
    }
  }
  return x;
}

TARE_STABLEHLO("Resize", write_resize).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::hlo
