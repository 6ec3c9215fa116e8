// A 2-D Conv with one filter for each channel.
#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/depthwise.h"
#include "ops/cpu/transpose.h"

namespace tare::internal {
namespace {

class DepthwiseConvolution final : public TunedConvolution {
 public:
  explicit DepthwiseConvolution(const Node& node) : TunedConvolution(node, "depthwise") {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_to(shapes, 0, [window = window_of(shapes)](const Operands& operands) {
      convolve(window, operands);
    });
  }

 private:
  int64_t packed_size(const Shape& weights) const override { return weights.element_count(); }

  void pack(const Tensor& weights, float* packed, ThreadPool& /*threads*/) const override {
    const int64_t taps = weights.element_count() / groups();
    transpose(elements<float>(weights), taps, groups(), taps, packed, groups());
  }

  static void convolve(const Window& window, const Operands& operands) {
    const Depthwise job{operands.input, operands.output, window, operands.packed,
                        operands.epilogue};
    const int64_t height = job.output.height;
    const int64_t cost = job.output.width * job.output.channels * job.window.tap_count() / 4;
    operands.threads.for_ranges(job.output.count * height, cost, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      for (int64_t row = begin; row < end; ++row) {
        convolve_depthwise_row(job, row / height, row % height);
      }
    });
  }
};

TARE_ENGINE = tuned_convolution("Conv", create_kernel<DepthwiseConvolution>)
                  .named("depthwise", 40)
                  .unless(unless_depthwise);

}  // namespace
}  // namespace tare::internal
