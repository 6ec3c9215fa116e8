// Times a MatMul through a session beside the bare cuBLAS call, on one stream with all data on the
// device.
#include <cublas_v2.h>

#include <chrono>
#include <cmath>
#include <iostream>

#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

constexpr Device gpu{DeviceKind::cuda, 0};

void expect_success(int status, const char* call) {
  TARE_CHECK_AS(device, status == 0, "{} failed with status {}", call, status);
}

/// The best of several rounds, in seconds for one call.
double best_time(cudaStream_t stream, FunctionRef<void()> call) {
  constexpr int repeats = 20;
  double best = INFINITY;
  for (int round = 0; round < 6; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      call();
    }
    expect_success(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    best = std::min(
        best,
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats);
  }
  return best;
}

void compare(int rows, int depth, int columns, cudaStream_t stream, cublasHandle_t blas) {
  ModelBuilder uploader;
  for (const Shape& shape :
       {Shape{rows, depth}, Shape{depth, columns}, Shape{rows, columns}, Shape{8 << 20U}}) {
    uploader.output(uploader.node("Neg", {uploader.input(shape)}));
  }
  std::vector<Tensor> on_device =
      uploader.load({{.device = gpu}})->run(uploader.inputs(), {.outputs_on_device = true});

  ModelBuilder builder;
  builder.output(
      builder.node("MatMul", {builder.input({rows, depth}), builder.weight({depth, columns})}));
  const auto program = builder.load({{.device = gpu}});
  const double ours = best_time(stream, [&] {
    program->run({{"input0", on_device[0]}}, {.stream = stream, .outputs_on_device = true});
  });

  expect_success(cublasSetWorkspace(blas, on_device[3].data(), on_device[3].byte_count()),
                 "cublasSetWorkspace");
  const float one = 1;
  const float zero = 0;
  const double bare = best_time(stream, [&] {
    expect_success(cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, depth,
                                             &one, elements<float>(on_device[1]), columns, 0,
                                             elements<float>(on_device[0]), depth, 0, &zero,
                                             elements<float>(on_device[2]), columns, 0, 1),
                   "cuBLAS");
  });
  const double teraflop = 2e-12 * rows * depth * columns;
  fmt::print("| {} x {} x {} | {:.2f} | {:.2f} | {:.2f} |\n", rows, depth, columns, teraflop / ours,
             teraflop / bare, bare / ours);
}

void compare_all() {
  configure_device(gpu);
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
  expect_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                 "cudaStreamCreateWithFlags");
  expect_success(cublasCreate(&blas), "cublasCreate");
  expect_success(cublasSetStream(blas, stream), "cublasSetStream");
  fmt::print(
      "| rows x depth x columns | tare, TFLOP/s | cuBLAS, TFLOP/s | ratio |\n| --- | ---: | ---: | "
      "---: |\n");
  compare(128, 768, 3072, stream, blas);
  compare(1000, 12544, 1024, stream, blas);
  compare(54400, 256, 256, stream, blas);
  cublasDestroy(blas);
  cudaStreamDestroy(stream);
}

}  // namespace
}  // namespace tare::internal

int main() {
  try {
    tare::internal::compare_all();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
