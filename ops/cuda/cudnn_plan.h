// Describes a convolution to cuDNN, and picks an engine whose answers tare can stand behind.
#pragma once

#include <array>
#include <optional>

#include "ops/cuda/cudnn_library.h"
#include "tare/tensor.h"

namespace tare::internal::cuda {

/// All that a plan holds for. Every tensor is channels-last, and aligned to 16 bytes.
struct CudnnConvolution {
  /// By which a run gives their addresses.
  enum Operand : uint8_t { input_id = 1, weights_id, output_id, bias_id };

  /// [N, C, H, W], and for the weights [filters, channels of a group, H, W].
  std::array<int64_t, 4> input{};
  std::array<int64_t, 4> weights{};
  std::array<int64_t, 4> output{};
  std::array<int64_t, 2> strides{1, 1};
  std::array<int64_t, 2> dilations{1, 1};
  std::array<int64_t, 2> pads_before{};
  std::array<int64_t, 2> pads_after{};
  /// Of the input and the weights; and of the output and the bias.
  DataType factor_type = DataType::float32;
  DataType result_type = DataType::float32;
  bool has_bias = false;
  bool allows_tf32 = false;
  uint64_t workspace_bytes = 0;

  auto operator<=>(const CudnnConvolution&) const = default;
};

/// What to plan for: a handle's GPU or, with no handle, one that is only described.
struct CudnnTarget {
  const CudnnLibrary& library;
  cudnnHandle_t handle = nullptr;
  const CudnnDescriptor* device = nullptr;
};

/// Empty if cuDNN has no engine that suits, within the workspace.
std::optional<CudnnDescriptor> plan_convolution(const CudnnConvolution& convolution,
                                                const CudnnTarget& target);

}  // namespace tare::internal::cuda
