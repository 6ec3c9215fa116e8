// What the tuned engines of Conv and ConvTranspose share.
#pragma once

#include <string>

#include "ops/conv/planar_conv.h"
#include "ops/conv/window.h"
#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

/// Packs the weights once if they are constant, and else into scratch memory in every run.
class TunedConvolution : public SimpleKernel {
 public:
  /// `format` names the packing, in which the group count also plays a part.
  TunedConvolution(const Node& node, std::string format);

  void prepare(Preparation& preparation) final;
  uint64_t scratch_bytes(const KernelShapes& shapes) const final;
  void run(KernelContext& context) const final;

 protected:
  const WindowAttributes& attributes() const { return attributes_; }
  int64_t groups() const { return groups_; }
  Window window_of(const KernelShapes& shapes) const {
    return attributes_.over(shapes.input(0).shape(), shapes.input(1).shape());
  }

 private:
  /// In floats.
  virtual int64_t packed_size(const Shape& weights) const = 0;
  virtual void pack(const Tensor& weights, float* packed, ThreadPool& threads) const = 0;
  /// The floats of scratch that `convolve` needs.
  virtual int64_t workspace_size(const KernelShapes& shapes) const = 0;
  /// The epilogue includes the node's own bias.
  virtual void convolve(KernelContext& context, const float* packed, const FloatEpilogue& epilogue,
                        float* workspace) const = 0;

  WindowAttributes attributes_;
  int64_t groups_;
  std::string format_;
  Tensor packed_;
};

/// Describes an engine that takes float32, channels last, with a fused activation and residual.
EngineBuilder tuned_convolution(std::string op, decltype(Engine::create) create);

}  // namespace tare::internal
