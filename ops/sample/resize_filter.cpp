#include "ops/sample/resize_filter.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/axes.h"

namespace tare::internal {

using Mode = ResizeSampling::Mode;

std::vector<ResizePass> resize_passes(const ResizeAttributes& attributes, Inputs inputs) {
  const Tensor& input = inputs[0];
  const ResizeAxes axes = attributes.axes_of(inputs);
  std::vector<ResizePass> passes;
  int64_t outer = input.element_count();
  int64_t inner = 1;
  for (int place = input.shape().rank() - 1; place >= 0; --place) {
    const ResizeAxis& axis = axes[axis_in_memory(input, place)];
    outer /= axis.input;
    if (!axis.is_unchanged()) {
      const double squeeze =
          attributes.sampling.antialias ? std::min(axis.scaled / axis.unscaled, 1.0) : 1;
      const double reach = attributes.sampling.mode == Mode::cubic ? 2 : 1;
      passes.push_back(
          {axis, outer, inner, squeeze, 2 * convert<int64_t>(std::ceil(reach / squeeze))});
    }
    inner *= axis.output;
  }
  return passes;
}

std::optional<std::string> unless_nearest(const EngineRequest& request) {
  if (ResizeSampling(request.node).mode != Mode::nearest) {
    return "takes only the nearest mode";
  }
  return std::nullopt;
}

std::optional<std::string> unless_filtered(const EngineRequest& request) {
  if (ResizeSampling(request.node).mode == Mode::nearest) {
    return "takes only the linear and cubic modes";
  }
  return std::nullopt;
}

}  // namespace tare::internal
