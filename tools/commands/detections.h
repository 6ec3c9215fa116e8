// Reads a detector's outputs, and paints them.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "tare/session.h"

namespace tare::internal {

struct Detection {
  /// Left, top, right and bottom, in pixels.
  std::array<float, 4> box;
  std::optional<int64_t> label;
  std::optional<float> score;
  /// Probabilities of shape [height, width], over the whole picture or else over the box. May be
  /// absent.
  Tensor mask;
};

/// Empty unless an output holds boxes: float32 [n, 4].
std::optional<std::vector<Detection>> find_detections(std::span<const Port> ports,
                                                      const std::vector<Tensor>& outputs);

void paint_detections(const std::vector<Detection>& detections, Tensor& picture);

}  // namespace tare::internal
