// The geometry of pasting masks as torchvision does: each is stretched over its box, in an image of
// zeros.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/element_types.h"

namespace tare::internal {

/// Where a pixel falls between two places of a padded mask.
struct MaskSample {
  int64_t low;
  int64_t high;
  float high_weight;

  constexpr float blend(float at_low, float at_high) const {
    return (1 - high_weight) * at_low + high_weight * at_high;
  }
};

/// One box along one axis of the image.
struct PastedAxis {
  /// The pixels that it covers. There may be none.
  int64_t begin;
  int64_t end;
  /// A pixel falls at `origin + pixel * step` of the padded mask, whose places go up to `last`.
  double origin;
  double step;
  int64_t last;

  constexpr bool covers(int64_t pixel) const { return pixel >= begin && pixel < end; }

  constexpr MaskSample sample(int64_t pixel) const {
    const double place = std::min(std::max(origin + static_cast<double>(pixel) * step, 0.0),
                                  static_cast<double>(last));
    const auto low = static_cast<int64_t>(place);
    return {low, std::min(low + 1, last), static_cast<float>(place - static_cast<double>(low))};
  }
};

struct PastedBox {
  PastedAxis down;
  PastedAxis across;
};

/// A node's attributes and inputs. The constructor checks them.
struct PasteJob {
  int64_t count = 0;
  int64_t height = 0;
  int64_t width = 0;

  const float* masks = nullptr;
  int64_t mask_stride = 0;
  int64_t mask_height = 0;
  int64_t mask_width = 0;
  /// The zeros that each side of a mask gains.
  int64_t padding = 0;

  /// One is null. Integers are the first and last pixels. Floats grow with the masks' padding, and
  /// are then cut to integers.
  const int64_t* pixel_boxes = nullptr;
  const float* float_boxes = nullptr;
  int64_t box_stride = 0;
  /// A box of one pixel takes the mask's first place and not its middle ("pytorch_half_pixel").
  bool single_takes_first = false;

  PasteJob(const Node& node, Inputs inputs);

  constexpr PastedBox box(int64_t index) const {
    return {place(ends(index, 1), mask_height, height), place(ends(index, 0), mask_width, width)};
  }

  /// Along one row of a padded mask.
  constexpr float sample(int64_t index, int64_t row, const MaskSample& x) const {
    return x.blend(padded(index, row, x.low), padded(index, row, x.high));
  }

 private:
  constexpr float padded(int64_t index, int64_t row, int64_t column) const {
    const int64_t y = row - padding;
    const int64_t x = column - padding;
    const bool is_inside = y >= 0 && y < mask_height && x >= 0 && x < mask_width;
    return is_inside ? masks[index * mask_stride + y * mask_width + x] : 0;
  }

  constexpr std::array<int64_t, 2> ends(int64_t index, int64_t column) const {
    const int64_t at = index * box_stride + column;
    if (pixel_boxes != nullptr) {
      return {pixel_boxes[at], pixel_boxes[at + 2]};
    }
    const float scale =
        static_cast<float>(mask_width + 2 * padding) / static_cast<float>(mask_width);
    const float centre = (float_boxes[at + 2] + float_boxes[at]) * 0.5F;
    // A last bit can move the box by a pixel. Spelled so, the product is rounded by itself, and no
    // compiler fuses it with the sums below.
    const float half = std::fma((float_boxes[at + 2] - float_boxes[at]) * 0.5F, scale, 0.0F);
    return {convert<int64_t>(centre - half), convert<int64_t>(centre + half)};
  }

  constexpr PastedAxis place(const std::array<int64_t, 2>& box, int64_t mask_size,
                             int64_t pixels) const {
    const int64_t places = mask_size + 2 * padding;
    const auto first = static_cast<double>(box[0]);
    const double length = std::max(static_cast<double>(box[1]) - first + 1, 1.0);
    const double step =
        single_takes_first && length == 1 ? 0 : static_cast<double>(places) / length;
    return {std::max<int64_t>(box[0], 0), std::min(box[1], pixels - 1) + 1,
            (0.5 - first) * step - 0.5, step, places - 1};
  }
};

}  // namespace tare::internal
