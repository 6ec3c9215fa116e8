// The loops that a kernel written for every device is made of, as CUDA runs them. What each does is
// said in ops/cpu/on_cpu.h.
#pragma once

#include "ops/cuda/compact.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/sort.h"

namespace tare::internal::cuda {

template <typename Job>
__global__ void do_for_each_index(const __grid_constant__ Job job, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    job(index);
  }
}

class OnCuda {
 public:
  explicit OnCuda(KernelContext& context) : context_(context) {}

  template <typename Job>
  void for_each(int64_t count, int64_t /*cost*/, const Job& job) const {
    launch_over(count, stream_of(context_), do_for_each_index<Job>, job, count);
  }

  Fault fault(const char* message) const { return queue_of(context_).fault(message); }

  using Copy = StridedCopy;
  void copy(const Copy& prepared, const Tensor& source, Tensor& destination) const {
    prepared(source, destination, stream_of(context_));
  }

  void remap(const Remapping& remapping, const int64_t* tables, const Filler& filler) const {
    cuda::remap(context_, remapping, tables, filler);
  }

  static uint64_t sort_scratch_bytes(int64_t count) { return cuda::sort_scratch_bytes(count); }
  const SortItem* sort(SortItem* items, int64_t count, int64_t length, int64_t /*wanted*/) const {
    return sort_rows(context_, items, count, length);
  }
  const SortItem* sort_parts(SortItem* items, int64_t count, std::span<const int64_t> starts,
                             int64_t /*wanted*/) const {
    return sort_rows(context_, items, count, starts.back());
  }

  static uint64_t compaction_scratch_bytes(int64_t count) {
    return cuda::compaction_scratch_bytes(count);
  }
  template <typename Test, typename MakeWrite>
  void compact(int64_t count, const Test& passes, const MakeWrite& make_write) const {
    cuda::compact(context_, count, passes, make_write);
  }
  template <typename Test, typename Write>
  void compact_into(int64_t count, const Test& passes, const Write& write, int64_t* total) const {
    cuda::compact_into(context_, count, passes, write, total);
  }

  Tensor fetch(const Tensor& tensor) const { return queue_of(context_).download(tensor); }
  const TensorFactory& memory() const { return queue_of(context_).memory(); }

  template <typename T>
  T* make_output(size_t index, const Shape& shape) const {
    return context_.has_output(index)
               ? elements<T>(context_.output(index) = memory().make(data_type_of<T>, shape))
               : nullptr;
  }

 private:
  KernelContext& context_;
};

}  // namespace tare::internal::cuda
