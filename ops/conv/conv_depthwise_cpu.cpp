// A 2-D Conv with one filter for each channel, or with groups that are narrower than a vector.
#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/depthwise.h"
#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {
namespace {

class DepthwiseConvolution final : public TunedConvolution {
 public:
  explicit DepthwiseConvolution(const Node& node) : TunedConvolution(node, "depthwise") {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t width = shapes.input(1).shape()[1];
    return bind_to(shapes, 0, [width, window = window_of(shapes)](const Operands& operands) {
      convolve({operands.input, operands.output, window, operands.packed, operands.epilogue, width},
               operands.threads);
    });
  }

 private:
  int64_t packed_size(const Shape& weights) const override { return weights.element_count(); }

  void pack(const Tensor& weights, float* packed, ThreadPool& /*threads*/) const override {
    pack_depthwise(weights, packed);
  }

  static void convolve(const Depthwise& job, ThreadPool& threads) {
    for_each_row_part(job.output, job.window.tap_count() * job.group_width, job.epilogue, threads,
                      [&](const RowPart& part) { convolve_depthwise_row(job, part); });
  }
};

std::optional<std::string> unless_narrow_groups(const EngineRequest& request) {
  const Constant* weights = request.constant(1);
  const auto groups = request.node.attribute<int64_t>("group", 1);
  if (weights != nullptr && !unless_planar(request) && groups > 1) {
    const Shape& shape = weights->shape;
    const int64_t lanes = gemm_tile().lanes;
    if (shape[0] / groups == shape[1] && lanes % shape[1] == 0 && shape[0] >= lanes &&
        slides(WindowAttributes(request.node).of_weights(shape).width)) {
      return std::nullopt;
    }
  }
  return "takes only constant 2-D weights whose groups divide a vector and keep their width, with "
         "no dilation and a stride up to 2";
}

TARE_ENGINE = tuned_convolution("Conv", create_kernel<DepthwiseConvolution>)
                  .named("depthwise", 40)
                  .unless(unless_depthwise);
TARE_ENGINE = tuned_convolution("Conv", create_kernel<DepthwiseConvolution>)
                  .refines("direct", "grouped")
                  .unless(unless_narrow_groups);

}  // namespace
}  // namespace tare::internal
