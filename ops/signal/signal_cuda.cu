// DFT, STFT, the windows and MelWeightMatrix on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/signal/fourier.h"
#include "ops/signal/tables.h"

namespace tare::internal::cuda {
namespace {

template <typename Job>
struct ByRowAndColumn {
  Job job;
  int64_t columns;

  constexpr void operator()(int64_t index) const { job(index / columns, index % columns); }
};

/// Each pass is a launch, over a batch that fills the device and takes 16 MiB.
class GridLoop {
 public:
  static constexpr int64_t batch_numbers = int64_t{1} << 19U;
  static constexpr bool uses_threads = false;

  explicit GridLoop(KernelContext& context) : on_(context) {}

  template <typename Job>
  void operator()(int64_t rows, int64_t columns, const Job& job) const {
    on_.for_each(rows * columns, 1, ByRowAndColumn<Job>{job, columns});
  }

 private:
  OnCuda on_;
};

TARE_CUDA_KERNEL(DFT, FourierKernel<GridLoop>).types(FloatTypes::values);
TARE_CUDA_KERNEL(STFT, FourierKernel<GridLoop>).types(FloatTypes::values);

TARE_CUDA_KERNEL(BlackmanWindow, TableKernel<OnCuda, CosineWindow>).types(TableTypes::values);
TARE_CUDA_KERNEL(HammingWindow, TableKernel<OnCuda, CosineWindow>).types(TableTypes::values);
TARE_CUDA_KERNEL(HannWindow, TableKernel<OnCuda, CosineWindow>).types(TableTypes::values);
TARE_CUDA_KERNEL(MelWeightMatrix, TableKernel<OnCuda, MelWeights>).types(TableTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
