// A CUDA stream with its cuBLAS handle.
#pragma once

#include <cublasLt.h>

#include <memory>
#include <optional>

#include "core/device/backend.h"
#include "ops/cuda/device_scope.h"

namespace tare::internal::cuda {

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int device);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  void enter(void* foreign) override;
  void leave() noexcept override { scope_.reset(); }
  void* handle() const override { return current_; }

  void copy(const void* source, uint64_t bytes, void* destination, Direction direction) override;
  void write_small(const void* source, uint64_t bytes, void* destination) override;
  bool is_page_locked(const void* host) override;
  void wait() override;
  void begin_range(const char* name) override;
  void end_range() noexcept override;

  cudaStream_t native() const { return current_; }
  cublasLtHandle_t blas() const { return blas_; }

 private:
  int device_;
  cublasLtHandle_t blas_ = nullptr;
  cudaStream_t own_ = nullptr;
  cudaStream_t current_ = nullptr;
  std::optional<DeviceScope> scope_;
};

/// Throws OutOfMemory or a device error that names `call`.
void check(cublasStatus_t status, const char* call);

}  // namespace tare::internal::cuda
