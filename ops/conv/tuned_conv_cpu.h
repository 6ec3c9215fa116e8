// What the tuned engines of Conv and ConvTranspose share.
#pragma once

#include <optional>
#include <string>

#include "ops/conv/images.h"
#include "ops/conv/planar_conv.h"
#include "ops/conv/window.h"
#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

/// Packs the weights once if they are constant, and else into scratch memory in every run.
class TunedConvolution : public Kernel {
 public:
  /// `format` names the packing, in which the group count also plays a part.
  /// Constant weights may be `stored` in 16 bits, and are then widened into scratch in every run.
  TunedConvolution(const Node& node, std::string format, DataType stored = DataType::float32);

  void prepare(Preparation& preparation) final;

 protected:
  /// The memory of one run.
  struct Operands {
    Images<const float> input;
    Images<float> output;
    const float* packed;
    /// With the node's own bias.
    FloatEpilogue epilogue;
    float* workspace;
    ThreadPool& threads;
  };

  /// A kernel that calls `convolve(operands)`, with `workspace_size` floats of workspace.
  template <typename Convolve>
  BoundKernel bind_to(const KernelShapes& shapes, int64_t workspace_size,
                      const Convolve& convolve) const {
    const int64_t fresh_size =
        packed_ && stored_ == DataType::float32 ? 0 : packed_size(shapes.input(1).shape());
    const auto run = [=, this](KernelContext& context) {
      convolve(operands_of(context, fresh_size, workspace_size));
    };
    return {run, scratch_for<float>(fresh_size) + scratch_for<float>(workspace_size)};
  }

  const WindowAttributes& attributes() const { return attributes_; }
  int64_t groups() const { return groups_; }
  Window window_of(const KernelShapes& shapes) const {
    return attributes_.over(shapes.input(0).shape(), shapes.input(1).shape());
  }

 private:
  /// In floats.
  virtual int64_t packed_size(const Shape& weights) const = 0;
  virtual void pack(const Tensor& weights, float* packed, ThreadPool& threads) const = 0;
  /// For an engine that stores them in 16 bits.
  virtual void pack_halves(const Tensor& /*weights*/, Tensor& /*packed*/,
                           ThreadPool& /*threads*/) const {}

  /// `fresh_size` is the floats of scratch for weights that are packed or widened in the run.
  Operands operands_of(KernelContext& context, int64_t fresh_size, int64_t workspace_size) const;

  WindowAttributes attributes_;
  int64_t groups_;
  std::string format_;
  DataType stored_;
  std::optional<size_t> packed_;
};

/// Describes an engine that takes float32, channels last, with a fused residual, activation and
/// chain.
EngineBuilder tuned_convolution(std::string op, decltype(Engine::create) create);

}  // namespace tare::internal
