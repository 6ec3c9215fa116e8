// What the CUDA engines of Conv and ConvTranspose share. All of them work channels-last.
#pragma once

#include "ops/cuda/gemm.h"
#include "ops/nn/images.h"
#include "ops/nn/planar_conv.h"
#include "ops/nn/window.h"

namespace tare::internal::cuda {

/// The most floats of patches or tiles that a convolution holds at once: 64 MiB, unless a single
/// row of its work takes more.
inline constexpr int64_t workspace_floats = int64_t{16} << 20U;

/// Rearranges the weights once on the host if they are constant, and else on the device in each
/// run.
class CudaConvolution : public Kernel {
 public:
  /// The weights' axes go into memory in the order `order`, with the groups outermost.
  CudaConvolution(const Node& node, const std::array<int, 4>& order);

  void prepare(Preparation& preparation) override;
  uint64_t scratch_bytes(const KernelContext& context) const final;
  void run(KernelContext& context) const final;

 protected:
  /// What `convolve` needs beside the weights.
  virtual uint64_t workspace_bytes(const KernelContext& context) const = 0;
  /// The epilogue includes the node's own bias.
  virtual void convolve(KernelContext& context, const float* weights, Epilogue epilogue) const = 0;

  Window window_of(const KernelContext& context) const {
    return attributes.over(context.input(0).shape(), context.input(1).shape());
  }

  WindowAttributes attributes;
  int64_t groups;
  Tensor packed;

 private:
  std::array<int, 4> order_;
};

/// About how many multiplications a convolution takes, for sizing cuBLAS's workspace.
double multiplications_of(const KernelContext& context);

template <typename KernelType>
EngineBuilder convolution_engine(std::string op) {
  return engine_of<KernelType>(std::move(op))
      .types(Float32Type::values)
      .layouts(Reads::channels_last, Writes::like_input)
      .accepts(fused::residual | fused::activation)
      .unless(unless_planar);
}

}  // namespace tare::internal::cuda
