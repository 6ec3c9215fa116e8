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

class ResizeFilter {
 public:
  explicit ResizeFilter(const Node& node) : attributes_(node) {}

  float extrapolation_value() const { return attributes_.extrapolation_value; }

  /// Innermost first, because that pass is the slowest and upsampling has least data at the start.
  std::vector<ResizePass> passes_of(Inputs inputs) const;
  /// For each pass: its taps and then, unless it is the last, its result.
  uint64_t scratch_bytes(Inputs inputs) const;
  /// Writes `pass.taps` for each position of the output.
  void find_taps(const ResizePass& pass, ResizeTap* table) const;

 private:
  double weight_at(double distance) const;
  void find_taps_at(const ResizePass& pass, int64_t position, std::span<ResizeTap> taps) const;

  ResizeAttributes attributes_;
};

std::optional<std::string> unless_nearest(const EngineRequest& request);
std::optional<std::string> unless_filtered(const EngineRequest& request);

}  // namespace tare::internal
