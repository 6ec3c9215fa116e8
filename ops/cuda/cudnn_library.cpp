#include "ops/cuda/cudnn_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/base/check.h"

namespace tare::internal::cuda {
namespace {

std::optional<CudnnLibrary> open_cudnn() {
  void* handle = dlopen(TARE_CUDNN_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  bool is_whole = handle != nullptr;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = is_whole ? reinterpret_cast<Function>(dlsym(handle, name)) : nullptr;
    is_whole = function != nullptr;
  };
  CudnnLibrary library{};
  bind(library.version, "cudnnGetVersion");
  bind(library.runtime_version, "cudnnGetCudartVersion");
  bind(library.last_error, "cudnnGetLastErrorString");
  bind(library.create, "cudnnCreate");
  bind(library.destroy, "cudnnDestroy");
  bind(library.set_stream, "cudnnSetStream");
  bind(library.create_descriptor, "cudnnBackendCreateDescriptor");
  bind(library.destroy_descriptor, "cudnnBackendDestroyDescriptor");
  bind(library.set_attribute, "cudnnBackendSetAttribute");
  bind(library.get_attribute, "cudnnBackendGetAttribute");
  bind(library.finalize, "cudnnBackendFinalize");
  bind(library.execute, "cudnnBackendExecute");
  return is_whole ? std::optional(library) : std::nullopt;
}

}  // namespace

const CudnnLibrary* CudnnLibrary::find() {
  static const std::optional<CudnnLibrary> library = open_cudnn();
  if (!library) {
    return nullptr;
  }
  const size_t version = library->version();
  const bool suits = version / 10000 == CUDNN_MAJOR && version / 100 % 100 >= CUDNN_MINOR &&
                     library->runtime_version() / 1000 == CUDART_VERSION / 1000;
  return suits ? &*library : nullptr;
}

void CudnnLibrary::check(cudnnStatus_t status, const char* call) const {
  if (status == CUDNN_STATUS_SUCCESS) {
    return;
  }
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  std::array<char, 256> reason{};
  last_error(reason.data(), reason.size() - 1);
  fail(ErrorCode::device, "{} failed with cuDNN's status {}: {}", call, static_cast<int>(status),
       reason.data());
}

CudnnDescriptor::CudnnDescriptor(const CudnnLibrary& library, cudnnBackendDescriptorType_t type)
    : library_(&library) {
  cudnnBackendDescriptor_t made = nullptr;
  library.check(library.create_descriptor(type, &made), "cudnnBackendCreateDescriptor");
  descriptor_.reset(made, library.destroy_descriptor);
}

bool CudnnDescriptor::try_finalize() const {
  const cudnnStatus_t status = library_->finalize(get());
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
    return false;
  }
  library_->check(status, "cudnnBackendFinalize");
  return true;
}

CudnnDescriptor CudnnDescriptor::finalize() const {
  TARE_CHECK_SUPPORTED(try_finalize(), "cuDNN does not take such a convolution");
  return *this;
}

int64_t CudnnDescriptor::read_into(cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type, int64_t most,
                                   void* values) const {
  int64_t count = 0;
  library_->check(library_->get_attribute(get(), name, type, most, &count, values),
                  "cudnnBackendGetAttribute");
  return std::min(count, most);
}

std::vector<CudnnDescriptor> CudnnDescriptor::read_descriptors(cudnnBackendAttributeName_t name,
                                                               cudnnBackendDescriptorType_t type,
                                                               int64_t most) const {
  std::vector<CudnnDescriptor> descriptors;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  descriptors.reserve(most);
  for (cudnnBackendDescriptor_t& handle : handles) {
    handle = descriptors.emplace_back(*library_, type).get();
  }
  const int64_t count =
      read_into(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()));
  descriptors.erase(descriptors.begin() + count, descriptors.end());
  return descriptors;
}

}  // namespace tare::internal::cuda
