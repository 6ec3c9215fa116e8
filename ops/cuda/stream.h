// A CUDA stream with its cuBLAS handle.
#pragma once

#include <optional>

#include "core/device/backend.h"
#include "ops/cuda/blas_handle.h"
#include "ops/cuda/device_scope.h"

namespace tare::internal::cuda {

class CudnnHandle;

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int device);

  void enter(void* foreign) override;
  void follow_default_stream() override;
  void leave() noexcept override { scope_.reset(); }
  void* handle() const override { return current_; }
  uint64_t id() const override;
  std::unique_ptr<StreamMark> create_mark() const override;

  void copy(const void* source, uint64_t bytes, void* destination, Direction direction) override;
  void upload_aside(const void* source, uint64_t bytes, void* destination) override;
  void join_uploads() override;
  void write_small(const void* source, uint64_t bytes, void* destination) override;
  void copy_rows(const void* source, const RowCopy& rows, void* destination) override;
  void copy_booleans(const void* source, uint64_t count, void* destination) override;
  bool is_page_locked(const void* host) override;
  void wait() override;
  void wait_for_own_work() const noexcept override;
  std::unique_ptr<LaunchGraph> capture(FunctionRef<void()> queue_work) override;
  void launch(const LaunchGraph& graph) override;
  void begin_range(const char* name) override;
  void end_range() noexcept override;

  cudaStream_t native() const { return current_; }
  int device() const { return device_; }
  BlasHandle& blas() { return blas_; }

  /// Null until its first use.
  std::shared_ptr<CudnnHandle> cudnn;

 private:
  /// A second stream, for uploads.
  struct Aside {
    OwnedStream stream;
    Event mark;
    bool has_work = false;
  };

  /// Has `follower` wait for what `leader` holds now.
  static void follow(cudaStream_t leader, cudaStream_t follower, const Event& mark);

  int device_;
  BlasHandle blas_;
  OwnedStream own_;
  /// Nothing ever runs on it. Other threads may wait for `own_`, or queue work on a caller's
  /// stream, and neither is allowed while a stream captures.
  OwnedStream capturing_;
  Event default_stream_mark_;
  /// Empty until its first use.
  std::optional<Aside> aside_;
  cudaStream_t current_ = nullptr;
  std::optional<DeviceScope> scope_;
};

}  // namespace tare::internal::cuda
