// Caffe2's detection operators on CUDA.
#include "ops/cuda/compact.h"
#include "ops/cuda/sort.h"
#include "ops/detection/box_head_kernels.h"
#include "ops/detection/suppress_cuda.h"

namespace tare::internal::cuda {
namespace {

template <typename Visit>
__global__ void visit_each(int64_t count, const __grid_constant__ Visit visit) {
  for (const int64_t index : grid_range(count)) {
    visit(index);
  }
}

class CudaSteps {
 public:
  explicit CudaSteps(KernelContext& context) : context_(context) {}

  static uint64_t sort_bytes(int64_t count) { return sort_scratch_bytes(count); }
  static uint64_t suppress_bytes(int64_t rows, int64_t length) {
    return suppression_scratch_bytes(rows, length);
  }
  static uint64_t compact_bytes(int64_t count) { return compaction_scratch_bytes(count); }

  Fault fault(const char* message) const { return queue_of(context_).fault(message); }

  template <typename Visit>
  void for_each(int64_t count, const Visit& visit) const {
    launch_over(count, stream_of(context_), visit_each<Visit>, count, visit);
  }

  const SortItem* sort(SortItem* items, int64_t count, int64_t length, int64_t /*wanted*/) const {
    return sort_rows(context_, items, count, length);
  }

  bool* suppress(const RankedBoxes& ranked) const { return cuda::suppress(context_, ranked); }

  template <typename Test, typename MakeWrite>
  void compact(int64_t count, const Test& passes, const MakeWrite& make_write) const {
    cuda::compact(context_, count, passes, make_write);
  }

  template <typename T>
  T* make_output(size_t index, const Shape& shape) const {
    return context_.has_output(index)
               ? elements<T>(context_.output(index) =
                                 queue_of(context_).memory().make(data_type_of<T>, shape))
               : nullptr;
  }

 private:
  KernelContext& context_;
};

struct Describe {
  template <typename KernelType>
  DeferredEngine operator()(std::string op) const {
    return engine_of<KernelType>(std::move(op)).types(Float32Type::values);
  }
};

const auto engines = with_caffe2_kernels<CudaSteps>(Describe());

}  // namespace
}  // namespace tare::internal::cuda
