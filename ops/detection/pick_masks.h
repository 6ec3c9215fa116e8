// tare.PickMasks, for every device: `x[arange(N), labels]`, each detection's mask for its own
// class.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/kernel.h"

namespace tare::internal {

template <typename On>
class PickMasks final : public SimpleKernel {
 public:
  /// One row of one mask.
  struct Pick {
    const float* input;
    const int64_t* labels;
    float* output;
    int64_t detections;
    int64_t classes;
    int64_t height;
    int64_t width;
    bool is_channels_last;
    /// The masks that share a label, where the labels are broadcast, or else 1.
    int64_t sharing;
    Fault fault;

    constexpr void operator()(int64_t row) const {
      // The exporter counts planes across the whole batch, and a negative one from the end.
      const int64_t mask = row / height;
      const int64_t first = mask % detections * classes;
      const int64_t label = labels[mask / sharing];
      const int64_t planes = detections * classes;
      if (label < -planes - first || label >= planes - first) {
        fault.raise();
        return;
      }
      const int64_t plane = (first + label + planes) % planes;
      const int64_t area = height * width;
      const int64_t step = is_channels_last ? classes : 1;
      const int64_t start =
          is_channels_last ? plane / classes * area * classes + plane % classes : plane * area;
      for (int64_t x = 0; x < width; ++x) {
        output[row * width + x] = input[start + (row % height * width + x) * step];
      }
    }
  };

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    const Tensor& labels = context.input(1);
    const Shape& shape = input.shape();
    const int64_t rows = context.output(0).element_count() / shape[3];
    On on(context);
    on.for_each(
        rows, shape[3],
        Pick{elements<float>(input), elements<int64_t>(labels), elements<float>(context.output(0)),
             shape[0], shape[1], shape[2], shape[3], input.layout() == Layout::channels_last,
             rows / shape[2] / labels.element_count(), on.fault("a label is out of range")});
  }
};

}  // namespace tare::internal
