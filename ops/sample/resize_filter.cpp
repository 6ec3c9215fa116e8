#include "ops/sample/resize_filter.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/axes.h"

namespace tare::internal {

using Mode = ResizeAttributes::Mode;

uint64_t ResizeFilter::scratch_bytes(Inputs inputs) const {
  const std::vector<ResizePass> passes = passes_of(inputs);
  const auto element_bytes = static_cast<int64_t>(size_of(inputs[0].type()));
  uint64_t bytes = 0;
  for (const ResizePass& pass : passes) {
    bytes =
        checked_add(bytes, scratch_for<ResizeTap>(checked_multiply(pass.axis.output, pass.taps)));
    if (&pass != &passes.back()) {
      bytes = checked_add(bytes,
                          scratch_for<char>(checked_multiply(pass.output_size(), element_bytes)));
    }
  }
  return bytes;
}

std::vector<ResizePass> ResizeFilter::passes_of(Inputs inputs) const {
  const Tensor& input = inputs[0];
  const ResizeAxes axes = attributes_.axes_of(inputs);
  std::vector<ResizePass> passes;
  int64_t outer = input.element_count();
  int64_t inner = 1;
  for (int place = input.shape().rank() - 1; place >= 0; --place) {
    const ResizeAxis& axis = axes[axis_in_memory(input.layout(), place)];
    outer /= axis.input;
    if (!axis.is_unchanged()) {
      const double squeeze = attributes_.antialias ? std::min(axis.scaled / axis.unscaled, 1.0) : 1;
      const double reach = attributes_.mode == Mode::cubic ? 2 : 1;
      passes.push_back(
          {axis, outer, inner, squeeze, 2 * convert<int64_t>(std::ceil(reach / squeeze))});
    }
    inner *= axis.output;
  }
  return passes;
}

double ResizeFilter::weight_at(double distance) const {
  if (attributes_.mode == Mode::linear) {
    return std::max(1 - distance, 0.0);
  }
  const double a = attributes_.cubic_coefficient;
  if (distance <= 1) {
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  }
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

void ResizeFilter::find_taps_at(const ResizePass& pass, int64_t position,
                                std::span<ResizeTap> taps) const {
  const std::optional<double> centre = attributes_.source_of(pass.axis, position);
  if (!centre) {
    taps[0] = {-1, 0};
    return;
  }
  int64_t source = convert<int64_t>(std::floor(*centre)) - pass.taps / 2 + 1;
  double total = 0;
  for (ResizeTap& tap : taps) {
    const int64_t inside = std::clamp<int64_t>(source, 0, pass.axis.input - 1);
    const double distance = std::abs(static_cast<double>(source) - *centre) * pass.squeeze;
    tap = {inside * pass.inner,
           attributes_.exclude_outside && inside != source ? 0 : weight_at(distance)};
    total += tap.weight;
    ++source;
  }
  for (ResizeTap& tap : taps) {
    tap.weight /= total;
  }
}

void ResizeFilter::find_taps(const ResizePass& pass, ResizeTap* table) const {
  for (int64_t position = 0; position < pass.axis.output; ++position) {
    find_taps_at(pass, position, std::span(table + position * pass.taps, pass.taps));
  }
}

std::optional<std::string> unless_nearest(const EngineRequest& request) {
  if (ResizeAttributes(request.node).mode != Mode::nearest) {
    return "takes only the nearest mode";
  }
  return std::nullopt;
}

std::optional<std::string> unless_filtered(const EngineRequest& request) {
  if (ResizeAttributes(request.node).mode == Mode::nearest) {
    return "takes only the linear and cubic modes";
  }
  return std::nullopt;
}

}  // namespace tare::internal
