// Conv through cuDNN, for a session that asks for it by name. What cuDNN has no plan for goes to
// the engine `direct`, whose weights have the same order and whose scratch is cuDNN's workspace.
// The activation stays ours, since cuDNN's need not keep a NaN.
#include "ops/conv/conv_cuda.h"
#include "ops/cuda/cudnn_handle.h"

namespace tare::internal::cuda {
namespace {

std::array<int64_t, 4> sizes_of(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  return {shape[0], shape[1], shape[2], shape[3]};
}

/// Of the paddings that give the same output, cuDNN has most engines for an even one.
int64_t pad_after(const WindowAxis& axis) {
  const int64_t least =
      (axis.output - 1) * axis.stride + axis.extent() - axis.input - axis.pad_before;
  const bool may_be_even = axis.pad_before >= least && axis.pad_before < least + axis.stride;
  return may_be_even ? axis.pad_before : std::max<int64_t>(least, 0);
}

class CudnnConvolutionKernel final : public Kernel {
 public:
  explicit CudnnConvolutionKernel(const Node& node)
      : node_(node), own_(create_im2col_convolution(node)) {}

  void prepare(Preparation& preparation) override { own_->prepare(preparation); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    constexpr uint64_t usual_workspace = uint64_t{16} << 20U;
    BoundKernel fallback = own_->bind(shapes);
    const Window window = own_->window_of(shapes);
    const WindowAxis& down = window.height;
    const WindowAxis& across = window.width;
    if (shapes.input(0).element_count() == 0 || down.pad_before < 0 || across.pad_before < 0) {
      return fallback;
    }
    const uint64_t bytes = std::max(fallback.scratch_bytes, node_.lean ? 0 : usual_workspace);
    const CudnnConvolution convolution{.input = sizes_of(shapes.input(0)),
                                       .weights = sizes_of(shapes.input(1)),
                                       .output = sizes_of(shapes.output(0)),
                                       .strides = {down.stride, across.stride},
                                       .dilations = {down.dilation, across.dilation},
                                       .pads_before = {down.pad_before, across.pad_before},
                                       .pads_after = {pad_after(down), pad_after(across)},
                                       .factor_type = shapes.input(0).type(),
                                       .result_type = shapes.output(0).type(),
                                       .has_bias = shapes.inputs().has(2),
                                       .workspace_bytes = bytes};
    return {[this, convolution, run_own = std::move(fallback.run)](KernelContext& context) {
              if (!try_run(convolution, context)) {
                run_own(context);
              }
            },
            bytes};
  }

 private:
  /// `context` is a copy, so that the fallback still finds all of the scratch.
  bool try_run(CudnnConvolution convolution, KernelContext context) const {
    convolution.allows_tf32 = queue_of(context).allows_rounding;
    const std::array<const void*, 4> addresses{
        context.input(0).data(), own_->weights_in(context).data(), context.output(0).data(),
        floats_in(context.inputs().find(2)).address};
    void* workspace = context.scratch<char>(static_cast<int64_t>(convolution.workspace_bytes));
    if (!std::ranges::all_of(addresses, is_aligned) ||
        !CudnnHandle::try_convolve(convolution, addresses, workspace, stream_of(context))) {
      return false;
    }
    apply_activation(context.epilogue().activation, context.output(0), stream_of(context));
    return true;
  }

  const Node& node_;
  std::unique_ptr<CudaConvolution> own_;
};

std::optional<std::string> unless_asked_for(const EngineRequest& request) {
  if (!request.named) {
    return "has not been confirmed on a GPU, so it runs only by name";
  }
  if (request.constant(1) == nullptr) {
    return "takes only constant weights";
  }
  return unless_planar(request);
}

// A residual is added together with the activation after it, in a launch that is needed anyway.
TARE_CUDA_ENGINE = convolution_engine<CudnnConvolutionKernel>("Conv")
                       .named("cudnn", 0)
                       .accepts(fused::activation)
                       .unless(unless_asked_for);

}  // namespace
}  // namespace tare::internal::cuda
