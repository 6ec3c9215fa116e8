// cuDNN 9's graph interface, for a forward convolution with a bias. It offers an engine of each
// kind that tare must pass over, and running one of those is a violation.
#include <cudnn.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "tests/cudasim/floats.h"
#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

struct Descriptor {
  cudnnBackendDescriptorType_t type;
  bool is_final = false;
  /// Each value is widened to a word.
  std::map<cudnnBackendAttributeName_t, std::vector<int64_t>> words;
  std::map<cudnnBackendAttributeName_t, std::vector<Descriptor>> parts;
  /// For an engine and its configuration: its place among `offers`.
  size_t offer = 0;

  int64_t word(cudnnBackendAttributeName_t name) const { return words.at(name).at(0); }
  const Descriptor& part(cudnnBackendAttributeName_t name) const { return parts.at(name).at(0); }
};

struct Offer {
  std::vector<int64_t> notes;
  bool compiles = false;
  int64_t workspace_bytes = 0;
  bool is_sound = false;
};

const std::vector<Offer>& offers() {
  static const std::vector<Offer> all{
      {{}, true},
      {{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}},
      {{CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}},
      {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_WINOGRAD}},
      {{}, false, int64_t{16} << 30U, true},
      {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, false, 131, true},
      {{}, false, 0, true}};
  return all;
}

struct Handle {
  int device;
  cudaStream_t stream = nullptr;
};

Descriptor& descriptor_at(cudnnBackendDescriptor_t handle) {
  return *static_cast<Descriptor*>(handle);
}

size_t bytes_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE) {
    return 8;
  }
  return type == CUDNN_TYPE_BOOLEAN ? 1 : 4;
}

/// A tensor of one run.
struct Placed {
  Floats data{nullptr, CUDA_R_32F};
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  Placed() = default;
  Placed(const Descriptor& tensor, const Descriptor& pack)
      : sizes(tensor.words.at(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.words.at(CUDNN_ATTR_TENSOR_STRIDES)) {
    const std::vector<int64_t>& ids = pack.words.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto found = std::ranges::find(ids, tensor.word(CUDNN_ATTR_TENSOR_UNIQUE_ID));
    require(found != ids.end(), "N15", "a tensor has no address");
    const int64_t address =
        pack.words.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(found - ids.begin());
    const std::map<int64_t, cudaDataType> types{{CUDNN_DATA_FLOAT, CUDA_R_32F},
                                                {CUDNN_DATA_HALF, CUDA_R_16F},
                                                {CUDNN_DATA_BFLOAT16, CUDA_R_16BF}};
    data = {to_pointer(address), types.at(tensor.word(CUDNN_ATTR_TENSOR_DATA_TYPE))};
    require(address % 16 == 0, "N7", "a tensor is not aligned to 16 bytes");
    require(machine().is_on_device(data.start, data.bytes(sizes[0] * strides[0]), current_device()),
            "M3", "a tensor is not wholly in the device's memory");
  }

  int64_t offset(int64_t n, int64_t c, int64_t y, int64_t x) const {
    return n * strides[0] + c * strides[1] + y * strides[2] + x * strides[3];
  }
};

struct Convolution {
  Placed input;
  Placed weights;
  Placed output;
  Placed bias;
  std::vector<int64_t> pads;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  bool is_tf32 = false;

  float factor(const Placed& tensor, int64_t offset) const {
    return is_tf32 ? rounded_to_tf32(tensor.data[offset]) : tensor.data[offset];
  }

  float sum_at(int64_t n, int64_t filter, int64_t y, int64_t x) const {
    const int64_t channels = weights.sizes[1];
    const int64_t first = filter / (weights.sizes[0] / (input.sizes[1] / channels)) * channels;
    float sum = bias.data.start != nullptr ? bias.data[filter] : 0;
    for (int64_t tap = 0; tap < weights.sizes[2] * weights.sizes[3]; ++tap) {
      const int64_t i = tap / weights.sizes[3];
      const int64_t j = tap % weights.sizes[3];
      const int64_t row = y * strides[0] + i * dilations[0] - pads[0];
      const int64_t column = x * strides[1] + j * dilations[1] - pads[1];
      const bool is_inside =
          row >= 0 && row < input.sizes[2] && column >= 0 && column < input.sizes[3];
      for (int64_t channel = 0; is_inside && channel < channels; ++channel) {
        sum += factor(input, input.offset(n, first + channel, row, column)) *
               factor(weights, weights.offset(filter, channel, i, j));
      }
    }
    return sum;
  }

  void operator()() const {
    const std::vector<int64_t>& sizes = output.sizes;
    for (int64_t at = 0; at < sizes[0] * sizes[2] * sizes[3]; ++at) {
      const int64_t n = at / sizes[3] / sizes[2];
      const int64_t y = at / sizes[3] % sizes[2];
      for (int64_t filter = 0; filter < sizes[1]; ++filter) {
        output.data.set(output.offset(n, filter, y, at % sizes[3]),
                        sum_at(n, filter, y, at % sizes[3]));
      }
    }
  }
};

bool sizes_follow(const Descriptor& operation) {
  const auto sizes = [&](cudnnBackendAttributeName_t name) {
    return operation.part(name).words.at(CUDNN_ATTR_TENSOR_DIMENSIONS);
  };
  const std::vector<int64_t> input = sizes(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
  const std::vector<int64_t> weights = sizes(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W);
  const auto& window = operation.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC).words;
  std::vector<int64_t> expected{input[0], weights[0]};
  for (const size_t axis : {0, 1}) {
    const int64_t padded = input[2 + axis] + window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)[axis] +
                           window.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)[axis];
    const int64_t extent =
        (weights[2 + axis] - 1) * window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS)[axis] + 1;
    expected.push_back((padded - extent) / window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)[axis] +
                       1);
  }
  return std::ranges::count(input, 0) == 0 &&
         expected == sizes(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
}

Convolution convolution_of(const Descriptor& choice, const Descriptor& pack) {
  const std::vector<Descriptor>& operations =
      choice.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& first = operations.front();
  const auto& window = first.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC).words;
  const bool has_bias = operations.size() > 1;
  Convolution job{{first.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X), pack},
                  {first.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), pack},
                  {operations.back().part(has_bias ? CUDNN_ATTR_OPERATION_POINTWISE_YDESC
                                                   : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y),
                   pack},
                  has_bias
                      ? Placed(operations.back().part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), pack)
                      : Placed(),
                  window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                  window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                  window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS)};
  job.is_tf32 = !offers()[choice.offer].notes.empty() && job.input.data.type == CUDA_R_32F;
  return job;
}

}  // namespace
}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

size_t cudnnGetVersion() { return machine().settings.has_cudnn ? CUDNN_VERSION : 80900; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

void cudnnGetLastErrorString(char* message, size_t most) {
  std::strncpy(message, "a simulated error", most);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const Call call("cudnnCreate", Call::Kind::allocates);
  if (call.refusal() != cudaSuccess) {
    return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  }
  *handle =
      reinterpret_cast<cudnnHandle_t>(std::make_unique<Handle>(Handle{current_device()}).release());
  ++machine().counts.objects;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  const Call call("cudnnDestroy", Call::Kind::frees);
  const std::unique_ptr<Handle> gone(reinterpret_cast<Handle*>(handle));
  machine().drain_device(gone->device);
  --machine().counts.objects;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  reinterpret_cast<Handle*>(handle)->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  *descriptor = std::make_unique<Descriptor>(Descriptor{type}).release();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  const std::unique_ptr<Descriptor> gone(&descriptor_at(descriptor));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  Descriptor& own = descriptor_at(descriptor);
  for (int64_t index = 0; index < count; ++index) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const Descriptor& part = descriptor_at(static_cast<void* const*>(values)[index]);
      require(part.is_final, "N15", "a descriptor is used before it is finalized");
      own.parts[name].push_back(part);
    } else {
      std::memcpy(&own.words[name].emplace_back(),
                  static_cast<const char*>(values) + index * bytes_of(type), bytes_of(type));
    }
  }
  return own.is_final ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  const Call call("cudnnBackendFinalize");
  Descriptor& own = descriptor_at(descriptor);
  if (own.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR && !sizes_follow(own)) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  if (own.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    ++machine().counts.searches;
    own.words[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = {
        offers()[own.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).offer].workspace_bytes};
  }
  own.is_final = true;
  return call.refusal() == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  const Descriptor& own = descriptor_at(descriptor);
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = std::min(most, std::ssize(offers()));
    for (int64_t index = 0; index < *count; ++index) {
      descriptor_at(static_cast<void**>(values)[index]) = {
          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, true, {}, own.parts, static_cast<size_t>(index)};
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    const Offer& offer = offers()[own.offer];
    auto& notes = descriptor_at(*static_cast<void**>(values)).words;
    notes[CUDNN_ATTR_ENGINE_NUMERICAL_NOTE] = offer.notes;
    notes[CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE].assign(offer.compiles ? 1 : 0,
                                                  CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
    *count = 1;
  } else {
    const std::vector<int64_t>& words = own.words.at(name);
    *count = std::min(most, std::ssize(words));
    for (int64_t index = 0; index < *count; ++index) {
      std::memcpy(static_cast<char*>(values) + index * bytes_of(type), &words[index],
                  bytes_of(type));
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t places) {
  const Call call("cudnnBackendExecute");
  if (call.refusal() != cudaSuccess) {
    return CUDNN_STATUS_EXECUTION_FAILED;
  }
  const auto [device, stream] = *reinterpret_cast<Handle*>(handle);
  Queue& queue = machine().queue_of(stream);
  require(device == current_device() && queue.device == device, "N3",
          "the handle or its stream is another device's");
  const Descriptor& choice = descriptor_at(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Offer& offer = offers()[choice.offer];
  require(offer.is_sound, "N12", "the engine compiles, or its answers cannot be relied on");
  const auto workspace =
      static_cast<uintptr_t>(descriptor_at(places).word(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  require(workspace % 256 == 0 &&
              machine().is_on_device(to_pointer(workspace), offer.workspace_bytes + 1, device),
          "N14", "the workspace is too small or misaligned");
  const Convolution job = convolution_of(choice, descriptor_at(places));
  ++machine().counts.launches;
  ++machine().counts.convolutions;
  Work work{job,
            {cudasim::to_address(job.input.data.start), cudasim::to_address(job.weights.data.start),
             cudasim::to_address(job.output.data.start), cudasim::to_address(job.bias.data.start),
             workspace}};
  return machine().enqueue(queue, std::move(work)) == cudaSuccess ? CUDNN_STATUS_SUCCESS
                                                                  : CUDNN_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
