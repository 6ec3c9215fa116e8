#include "tools/commands/detections.h"

#include <algorithm>
#include <cmath>

#include "core/compare/detections.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

using Colour = std::array<uint8_t, 3>;

/// Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
constexpr std::array<Colour, 7> palette{{{230, 159, 0},
                                         {86, 180, 233},
                                         {0, 158, 115},
                                         {240, 228, 66},
                                         {0, 114, 178},
                                         {213, 94, 0},
                                         {204, 121, 167}}};

class Canvas {
 public:
  explicit Canvas(Tensor& picture)
      : pixels_(elements<uint8_t>(picture)),
        height_(picture.shape()[0]),
        width_(picture.shape()[1]) {}

  /// Tints the mask's inside, and traces its edge in white.
  void paint_mask(const Detection& detection, const Colour& colour) {
    for (int64_t y = 0; y < height_; ++y) {
      for (int64_t x = 0; x < width_; ++x) {
        if (covers(detection, y, x)) {
          const bool inside = covers(detection, y - 1, x) && covers(detection, y + 1, x) &&
                              covers(detection, y, x - 1) && covers(detection, y, x + 1);
          blend(y, x, inside ? colour : Colour{255, 255, 255}, inside ? 0.55F : 1.0F);
        }
      }
    }
  }

  void paint_box(const std::array<float, 4>& box, const Colour& colour) {
    const auto pixel = [](float place, int64_t size) {
      return std::clamp<int64_t>(convert<int64_t>(place), 0, size - 1);
    };
    const int64_t left = pixel(box[0], width_);
    const int64_t top = pixel(box[1], height_);
    const int64_t right = pixel(box[2], width_);
    const int64_t bottom = pixel(box[3], height_);
    const int64_t thickness = 2 + std::min(height_, width_) / 600;
    for (int64_t y = top; y <= bottom; ++y) {
      for (int64_t x = left; x <= right; ++x) {
        if (std::min({y - top, bottom - y, x - left, right - x}) < thickness) {
          blend(y, x, colour, 1);
        }
      }
    }
  }

 private:
  bool covers(const Detection& detection, int64_t y, int64_t x) const {
    const Shape& size = detection.mask.shape();
    if (size != Shape{height_, width_}) {
      const auto within = [](int64_t pixel, float from, float to, int64_t cells) {
        return convert<int64_t>(std::floor((static_cast<float>(pixel) + 0.5F - from) / (to - from) *
                                           static_cast<float>(cells)));
      };
      y = within(y, detection.box[1], detection.box[3], size[0]);
      x = within(x, detection.box[0], detection.box[2], size[1]);
    }
    return y >= 0 && y < size[0] && x >= 0 && x < size[1] &&
           elements<float>(detection.mask)[y * size[1] + x] > 0.5F;
  }

  void blend(int64_t y, int64_t x, const Colour& colour, float opacity) {
    uint8_t* pixel = pixels_ + (y * width_ + x) * 3;
    for (size_t channel = 0; channel < colour.size(); ++channel) {
      pixel[channel] = convert<uint8_t>(std::lerp(pixel[channel], colour[channel], opacity));
    }
  }

  uint8_t* pixels_;
  int64_t height_;
  int64_t width_;
};

}  // namespace

std::optional<std::vector<Detection>> find_detections(std::span<const Port> ports,
                                                      const std::vector<Tensor>& outputs) {
  // For a picture, the first output of the right shape will do where a name does not say.
  const auto first_where = [&](const auto& fits) {
    const auto found = std::ranges::find_if(outputs, fits);
    return found != outputs.end() ? ports[found - outputs.begin()].name : "";
  };
  TensorMap named;
  for (size_t index = 0; index < outputs.size(); ++index) {
    named[ports[index].name] = outputs[index];
  }
  const std::string boxes = first_where([](const Tensor& output) {
    return output.type() == DataType::float32 && output.shape().rank() == 2 &&
           output.shape()[1] == 4;
  });
  if (boxes.empty()) {
    return std::nullopt;
  }
  DetectionOutputs names =
      recognise_detections(named, {.boxes = boxes}).value_or(DetectionOutputs{boxes});
  const int64_t count = named[boxes].shape()[0];
  const auto fill = [&](std::string& role, int rank) {
    const std::string first = first_where([&](const Tensor& output) {
      return output.type() == DataType::float32 && output.shape().rank() == rank &&
             output.shape()[0] == count;
    });
    role = role.empty() && first != names.labels ? first : role;
  };
  fill(names.scores, 1);
  fill(names.masks, 3);

  std::vector<Detection> detections(count);
  const std::optional<DetectionTable> table = DetectionTable::read(named, names);
  for (int64_t row = 0; table && row < count; ++row) {
    Detection& detection = detections[row];
    std::ranges::transform(table->box(row), detection.box.begin(), convert<float, double>);
    detection.label =
        names.labels.empty() ? std::nullopt : std::optional(convert<int64_t>(table->label(row)));
    detection.score =
        names.scores.empty() ? std::nullopt : std::optional(convert<float>(table->score(row)));
    detection.mask = table->mask(row);
  }
  return detections;
}

void paint_detections(const std::vector<Detection>& detections, Tensor& picture) {
  Canvas canvas(picture);
  // Backwards, so that the best detections lie on top.
  for (size_t index = detections.size(); index-- > 0;) {
    const Colour& colour = palette[index % palette.size()];
    if (is_present(detections[index].mask)) {
      canvas.paint_mask(detections[index], colour);
    }
    canvas.paint_box(detections[index].box, colour);
  }
}

}  // namespace tare::internal
