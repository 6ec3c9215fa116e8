// Linear and cubic Resize as a filter along one axis at a time, for the kernels of every device.
#pragma once

#include <vector>

#include "core/op/engine.h"
#include "ops/sample/resize.h"

namespace tare::internal {

struct ResizeTap {
  /// In elements from the start of the axis. In a position's first tap, -1 means "extrapolate".
  int64_t offset;
  double weight;
};

/// The filtering of one axis: [outer, axis.input, inner] to [outer, axis.output, inner].
struct ResizePass {
  ResizeAxis axis;
  int64_t outer;
  int64_t inner;
  /// Below 1 when antialiasing widens the filter.
  double squeeze;
  int64_t taps;

  int64_t output_size() const {
    return checked_multiply(checked_multiply(outer, axis.output), inner);
  }
};

/// Innermost first, because that pass is the slowest and upsampling has least data at the start.
std::vector<ResizePass> resize_passes(const ResizeAttributes& attributes, Inputs inputs);

/// Writes the `pass.taps` taps of one position of the output.
struct FindResizeTaps {
  ResizeSampling sampling;
  ResizePass pass;
  ResizeTap* table;

  constexpr void operator()(int64_t position) const {
    ResizeTap* taps = table + position * pass.taps;
    const double centre = sampling.source_of(pass.axis, position);
    if (sampling.extrapolates(pass.axis, centre)) {
      taps[0] = {-1, 0};
      return;
    }
    const int64_t first = convert<int64_t>(std::floor(centre)) - pass.taps / 2 + 1;
    double total = 0;
    for (int64_t tap = 0; tap < pass.taps; ++tap) {
      const int64_t source = first + tap;
      const int64_t inside = pass.axis.nearest_inside(source);
      const double distance = std::abs(static_cast<double>(source) - centre) * pass.squeeze;
      taps[tap] = {inside * pass.inner,
                   sampling.exclude_outside && inside != source ? 0 : weight_at(distance)};
      total += taps[tap].weight;
    }
    for (int64_t tap = 0; tap < pass.taps; ++tap) {
      taps[tap].weight /= total;
    }
  }

  constexpr double weight_at(double distance) const {
    if (sampling.mode == ResizeSampling::Mode::linear) {
      return std::max(1 - distance, 0.0);
    }
    const double a = sampling.cubic_coefficient;
    if (distance <= 1) {
      return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    }
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }
};

std::optional<std::string> unless_nearest(const EngineRequest& request);
std::optional<std::string> unless_filtered(const EngineRequest& request);

}  // namespace tare::internal
