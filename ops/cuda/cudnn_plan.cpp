#include "ops/cuda/cudnn_plan.h"

#include <algorithm>
#include <utility>

#include "tare/error.h"

namespace tare::internal::cuda {
namespace {

cudnnDataType_t cudnn_type_of(DataType type) {
  if (type == DataType::float32) {
    return CUDNN_DATA_FLOAT;
  }
  return type == DataType::float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

class CudnnPlanner {
 public:
  CudnnPlanner(const CudnnConvolution& convolution, const CudnnTarget& target)
      : job_(convolution), target_(target) {}

  std::optional<CudnnDescriptor> plan() && {
    constexpr int64_t most_engines = 64;
    const CudnnDescriptor graph = describe_graph();
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      CudnnDescriptor search = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      search.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
      if (target_.device != nullptr) {
        search.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target_.device);
      }
      for (const CudnnDescriptor& choice : search.finalize().read_descriptors(
               CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most_engines)) {
        if (std::optional<CudnnDescriptor> found =
                is_sound(choice) ? plan_with(choice) : std::nullopt) {
          return found;
        }
      }
    }
    return std::nullopt;
  }

 private:
  /// It is kept, since cuDNN does not say that it copies the descriptors that it is given.
  CudnnDescriptor make(cudnnBackendDescriptorType_t type) {
    return parts_.emplace_back(target_.library, type);
  }

  CudnnDescriptor tensor(int64_t id, const std::array<int64_t, 4>& sizes, DataType type,
                         bool is_virtual = false) {
    const auto [count, channels, height, width] = sizes;
    return make(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type_of(type))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES,
             std::array<int64_t, 4>{height * width * channels, 1, width * channels, channels})
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  CudnnDescriptor convolve_into(const CudnnDescriptor& sums) {
    const CudnnDescriptor window =
        make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                 CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, job_.pads_before)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, job_.pads_after)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, job_.dilations)
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, job_.strides)
            .finalize();
    return make(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
             tensor(CudnnConvolution::input_id, job_.input, job_.factor_type))
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
             tensor(CudnnConvolution::weights_id, job_.weights, job_.factor_type))
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sums)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
        .finalize();
  }

  CudnnDescriptor add_bias(const CudnnDescriptor& sums, const CudnnDescriptor& output) {
    const CudnnDescriptor addition =
        make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
            .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
            .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .finalize();
    return make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, addition)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, sums)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
             tensor(CudnnConvolution::bias_id, {1, job_.output[1], 1, 1}, job_.result_type))
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output)
        .finalize();
  }

  CudnnDescriptor describe_graph() {
    const CudnnDescriptor output =
        tensor(CudnnConvolution::output_id, job_.output, job_.result_type);
    std::vector<cudnnBackendDescriptor_t> operations;
    if (job_.has_bias) {
      const CudnnDescriptor sums =
          tensor(CudnnConvolution::bias_id + 1, job_.output, DataType::float32, true);
      operations = {convolve_into(sums).get(), add_bias(sums, output).get()};
    } else {
      operations = {convolve_into(output).get()};
    }
    CudnnDescriptor graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set_all<cudnnBackendDescriptor_t>(CUDNN_ATTR_OPERATIONGRAPH_OPS,
                                            CUDNN_TYPE_BACKEND_DESCRIPTOR, operations);
    if (target_.handle != nullptr) {
      graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, target_.handle);
    }
    return graph.finalize();
  }

  /// It gives the same bits in every run, rounds no more than was asked for, and compiles nothing.
  bool is_sound(const CudnnDescriptor& choice) const {
    const CudnnDescriptor engine =
        choice.read_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
            .at(0);
    const auto notes = engine.read<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                CUDNN_TYPE_NUMERICAL_NOTE,
                                                                CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    const auto habits = engine.read<cudnnBackendBehaviorNote_t>(
        CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    const auto has = [&](cudnnBackendNumericalNote_t note) {
      return std::ranges::count(notes, note) > 0;
    };
    const bool rounds =
        has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
    const bool magnifies = has(CUDNN_NUMERICAL_NOTE_WINOGRAD) || has(CUDNN_NUMERICAL_NOTE_FFT);
    const bool may_round = job_.allows_tf32 || job_.factor_type != DataType::float32;
    return (!rounds || (may_round && !magnifies)) && !has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
           !has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) &&
           std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
  }

  std::optional<CudnnDescriptor> plan_with(const CudnnDescriptor& choice) const {
    CudnnDescriptor made(target_.library, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    made.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choice);
    if (target_.device != nullptr) {
      made.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target_.device);
    } else {
      made.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, target_.handle);
    }
    const bool fits =
        made.try_finalize() &&
        std::cmp_less_equal(
            made.read<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0),
            job_.workspace_bytes);
    return fits ? std::optional(made) : std::nullopt;
  }

  const CudnnConvolution& job_;
  const CudnnTarget& target_;
  std::vector<CudnnDescriptor> parts_;
};

}  // namespace

std::optional<CudnnDescriptor> plan_convolution(const CudnnConvolution& convolution,
                                                const CudnnTarget& target) {
  try {
    return CudnnPlanner(convolution, target).plan();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace tare::internal::cuda
