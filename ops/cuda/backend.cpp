// The CUDA back end's entry point, and its answers about devices.
#include "core/device/backend.h"

#include <string_view>
#include <vector>

#include "allocators/cuda/allocators.h"
#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "ops/cuda/graph.h"
#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {
namespace {

#ifdef TARE_SIMULATED_CUDA
constexpr bool simulated = true;
#else
constexpr bool simulated = false;
#endif

constexpr DeviceTraits gpu_traits{
    // What cudaMalloc gives and cuBLAS expects.
    .alignment = 256,
    .page_bytes = 2 * mebibyte,
    // The libraries load kernels as they need them, and each further stream has handles of its own.
    .headroom_bytes = 512 * mebibyte,
    .prefers_halves = true,
};

int count_devices() {
  expect_no_obstacle();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  ignore(status);
  TARE_CHECK_AS(device, status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary,
                "CUDA was asked for, but NVIDIA's driver is missing or older than CUDA {} needs",
                CUDART_VERSION / 1000);
  TARE_CHECK_AS(device, status != cudaErrorNoDevice && (status != cudaSuccess || count > 0),
                "CUDA was asked for, but NVIDIA's driver sees no GPU; check nvidia-smi and "
                "CUDA_VISIBLE_DEVICES");
  TARE_CHECK_AS(device, status != cudaErrorInitializationError,
                "CUDA cannot start; if this process was forked from one that uses it, spawn the "
                "process instead");
  check(status, "cudaGetDeviceCount");
  return count;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend() : descriptions_(count_devices()) {
    start_contexts();
    for (int index = 0; index < std::ssize(descriptions_); ++index) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
      descriptions_[index] = {.device = {DeviceKind::cuda, index},
                              .description = properties.name,
                              .numa_node = properties.hostNumaId,
                              .simulated = simulated};
    }
  }

  int device_count() const override { return static_cast<int>(descriptions_.size()); }

  DeviceInfo describe(int index) const override {
    const DeviceScope scope(index);
    DeviceInfo info = descriptions_[index];
    check(cudaMemGetInfo(&info.free_bytes, &info.total_bytes), "cudaMemGetInfo");
    return info;
  }

  std::unique_ptr<Stream> create_stream(int index) const override {
    return std::make_unique<CudaStream>(index);
  }

  bool try_wait_for_device(int index) const noexcept override {
    cudaError_t status = cudaSuccess;
    release_on(index, [&] { ignore(status = wait_for_current_device()); });
    return status != cudaErrorStreamCaptureUnsupported;
  }

 private:
  std::vector<DeviceInfo> descriptions_;
};

std::vector<Registration> register_everything() {
  std::vector<Registration> entries;
  entries.push_back(register_backend(
      {.kind = DeviceKind::cuda,
       .name = "cuda",
       .traits = gpu_traits,
       .create = [](const std::string&) { return std::make_shared<CudaBackend>(); }}));
  for (const AllocatorEntry& entry : {pinned_entry(), growth_entry(), blocks_entry()}) {
    entries.push_back(register_allocator(entry));
  }
  return entries;
}

}  // namespace
}  // namespace tare::internal::cuda

const char* tare_register_backend(const char* version) {
  using namespace tare::internal;
  if (std::string_view(version) == TARE_VERSION) {
    static const std::vector<tare::Registration> entries = cuda::register_everything();
    static const std::vector<EngineRegistration> engines(cuda::DeferredEngine::all().begin(),
                                                         cuda::DeferredEngine::all().end());
  }
  return TARE_VERSION;
}
