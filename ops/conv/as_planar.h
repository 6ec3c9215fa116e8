// Turns 1-D and 3-D convolutions into 2-D ones, which have tuned engines on every device.
#pragma once

#include "core/op/engine.h"
#include "ops/conv/window.h"

namespace tare::internal {

/// The expansion of Conv and ConvTranspose. It leaves alone a node whose rank is not known, and a
/// 3-D ConvTranspose.
void expand_as_planar(Expander& e);

/// One element of the 2-D images that a 3-D convolution becomes. There is an image for each slice
/// of the output, and its channels are the input's slices under the window.
struct StackSlices {
  const float* input;
  float* output;
  WindowAxis depth;
  int64_t channels;
  int64_t pixels;

  constexpr void operator()(int64_t index) const {
    const int64_t plane = index / pixels;
    const int64_t channel = plane / depth.kernel % channels;
    const int64_t image = plane / depth.kernel / channels;
    const int64_t slice = depth.position(image % depth.output, plane % depth.kernel);
    const int64_t source = (image / depth.output * channels + channel) * depth.input + slice;
    output[index] = slice >= 0 && slice < depth.input ? input[source * pixels + index % pixels] : 0;
  }
};

template <typename On>
class StackSlicesKernel final : public Kernel {
 public:
  explicit StackSlicesKernel(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const WindowAxis depth =
        attributes_.over(shapes.input(0).shape(), shapes.input(1).shape()).depth;
    return {[depth](KernelContext& context) {
      const Shape& input = context.input(0).shape();
      On(context).for_each(
          context.output(0).element_count(), 8,
          StackSlices{elements<float>(context.input(0)), elements<float>(context.output(0)), depth,
                      input[1], input[3] * input[4]});
    }};
  }

 private:
  WindowAttributes attributes_;
};

}  // namespace tare::internal
