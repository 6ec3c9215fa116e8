// What the CUDA engines of Conv and ConvTranspose share. All of them work channels-last.
#pragma once

#include <optional>

#include "ops/conv/images.h"
#include "ops/conv/planar_conv.h"
#include "ops/conv/window.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/gemm.h"

namespace tare::internal::cuda {

struct Geometry {
  ImagesAt<FloatsIn> input;
  ImagesAt<FloatsOut> output;
  WindowAxis down;
  WindowAxis across;
};

/// Rearranges the weights once on the host if they are constant, and else on the device in each
/// run.
class CudaConvolution : public Kernel {
 public:
  /// The weights' axes go into memory in the order `order`, with the groups outermost.
  CudaConvolution(const Node& source, const std::array<int, 4>& order);

  void prepare(Preparation& preparation) override;

  /// As the model has them, unless they are constant.
  const Tensor& weights_in(const KernelContext& context) const {
    return packed ? context.packed(*packed) : context.input(1);
  }
  Window window_of(const KernelShapes& shapes) const {
    return attributes.over(shapes.input(0).shape(), shapes.input(1).shape());
  }

 protected:
  /// The memory of one run.
  struct Operands {
    ImagesAt<FloatsIn> input;
    ImagesAt<FloatsOut> output;
    FloatsIn weights;
    /// With the node's own bias.
    DeviceEpilogue epilogue;
  };

  /// A kernel that calls `convolve(operands, context)`, which takes `workspace_bytes` of scratch.
  template <typename Convolve>
  BoundKernel bind_to(const KernelShapes& shapes, uint64_t workspace_bytes,
                      const Convolve& convolve) const {
    const std::optional<StridedCopy> rearrange = rearranging_copy(shapes);
    const auto run = [this, rearrange, convolve](KernelContext& context) {
      convolve(operands_of(context, rearrange), context);
    };
    return {run, scratch_for_floats(shapes.input(1).type(),
                                    rearrange ? shapes.input(1).element_count() : 0) +
                     workspace_bytes};
  }

  /// The most floats of patches or tiles to hold at once, unless a single row of the work takes
  /// more: 64 MiB, or 4 MiB if the node is lean.
  int64_t workspace_floats() const { return int64_t{node.lean ? 1 : 16} << 20U; }

  const Node& node;
  WindowAttributes attributes;
  int64_t groups;
  std::optional<size_t> packed;

 private:
  /// Empty if the weights are packed.
  std::optional<StridedCopy> rearranging_copy(const KernelShapes& shapes) const;
  Operands operands_of(KernelContext& context, const std::optional<StridedCopy>& rearrange) const;

  std::array<int, 4> order_;
};

/// It takes any 2-D Conv, and has the weights channels-last.
std::unique_ptr<CudaConvolution> create_im2col_convolution(const Node& node);

/// `finish` for neighbouring channels, and then the store.
template <int width>
__device__ void finish_lanes(Lanes<width> sums, const DeviceEpilogue& epilogue, int64_t channel,
                             int64_t at, FloatsOut output) {
  for (int lane = 0; lane < width; ++lane) {
    sums.values[lane] = finish(sums.values[lane], epilogue, channel + lane, at + lane);
  }
  store(sums, output + at);
}

template <typename KernelType>
EngineBuilder convolution_engine(std::string op) {
  return engine_of<KernelType>(std::move(op))
      .types(Float32Type::values)
      .mixes_floats()
      .layouts(Reads::channels_last, Writes::like_input)
      .packs(1)
      .accepts(fused::residual | fused::activation)
      .unless(unless_planar);
}

}  // namespace tare::internal::cuda
