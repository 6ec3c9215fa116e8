// cuDNN 9, loaded at first need, and its descriptors. tare runs without it.
#pragma once

#include <cudnn.h>

#include <memory>
#include <span>
#include <vector>

namespace tare::internal::cuda {

struct CudnnLibrary {
  decltype(&cudnnGetVersion) version;
  decltype(&cudnnGetCudartVersion) runtime_version;
  decltype(&cudnnGetLastErrorString) last_error;
  decltype(&cudnnCreate) create;
  decltype(&cudnnDestroy) destroy;
  decltype(&cudnnSetStream) set_stream;
  decltype(&cudnnBackendCreateDescriptor) create_descriptor;
  decltype(&cudnnBackendDestroyDescriptor) destroy_descriptor;
  decltype(&cudnnBackendSetAttribute) set_attribute;
  decltype(&cudnnBackendGetAttribute) get_attribute;
  decltype(&cudnnBackendFinalize) finalize;
  decltype(&cudnnBackendExecute) execute;

  /// Null if it is not installed, or is older than our headers or for another CUDA.
  static const CudnnLibrary* find();

  void check(cudnnStatus_t status, const char* call) const;
};

class CudnnDescriptor {
 public:
  CudnnDescriptor(const CudnnLibrary& library, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  template <typename T>
  CudnnDescriptor& set_all(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                           std::span<const T> values) {
    library_->check(library_->set_attribute(get(), name, type, std::ssize(values),
                                            static_cast<const void*>(values.data())),
                    "cudnnBackendSetAttribute");
    return *this;
  }
  template <typename T>
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       const T& value) {
    return set_all(name, type, std::span(&value, 1));
  }
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, std::span<const int64_t> values) {
    return set_all(name, CUDNN_TYPE_INT64, values);
  }
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, const CudnnDescriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
  }

  /// False if cuDNN does not support what it describes. Any other failure is an error.
  bool try_finalize() const;
  /// Gives a handle to the same descriptor.
  CudnnDescriptor finalize() const;

  template <typename T>
  std::vector<T> read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                      int64_t most) const {
    std::vector<T> values(most);
    values.resize(read_into(name, type, most, values.data()));
    return values;
  }
  std::vector<CudnnDescriptor> read_descriptors(cudnnBackendAttributeName_t name,
                                                cudnnBackendDescriptorType_t type,
                                                int64_t most) const;

 private:
  int64_t read_into(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    int64_t most, void* values) const;

  const CudnnLibrary* library_;
  std::shared_ptr<void> descriptor_;
};

}  // namespace tare::internal::cuda
