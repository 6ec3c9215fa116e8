// The loops that a kernel written for every device is made of, as the CPU runs them. Such a kernel
// is a template on `On`, which is this class or ops/cuda/on_cuda.h's.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/engine.h"
#include "ops/cpu/remap.h"
#include "ops/cpu/strided_copy.h"
#include "ops/reduce/sort_item.h"

namespace tare::internal {

/// A job is a struct whose call is constexpr, which lets a CUDA kernel make it too.
class OnCpu {
 public:
  explicit OnCpu(KernelContext& context) : context_(context) {}

  /// Calls `job(index)` for each index below `count`, in any order. `cost` is the elements that one
  /// call touches.
  template <typename Job>
  void for_each(int64_t count, int64_t cost, const Job& job) {
    for_ranges(count, cost, [&job](int64_t begin, int64_t end) {
      const Job local = job;  // No store can change a copy, so the loop can be vectorised.
      for (int64_t index = begin; index < end; ++index) {
        local(index);
      }
    });
  }

  /// For the job of the next `for_each` to report bad data with.
  Fault fault(const char* message) {
    fault_message_ = message;
    return {&fault_flag_, 1};
  }

  /// Made from a BlockMove when the kernel binds.
  using Copy = StridedCopy;
  void copy(const Copy& prepared, const Tensor& source, Tensor& destination) const {
    prepared(source, destination, context_.threads());
  }

  /// From the first input to the first output.
  void remap(const Remapping& remapping, const int64_t* tables, const Filler& filler) const {
    internal::remap(context_, remapping, tables, filler);
  }

  /// With the room for the items themselves.
  static uint64_t sort_scratch_bytes(int64_t count) { return scratch_for<SortItem>(count); }
  /// Puts at least the first `wanted` of each row in order. Those with the last key may be in any.
  static const SortItem* sort(SortItem* items, int64_t count, int64_t length, int64_t wanted);

  /// The same for each part of each row. `starts` has the parts' starts, and then the row's length.
  /// A part's keys must be above those of the part before.
  static const SortItem* sort_parts(SortItem* items, int64_t count, std::span<const int64_t> starts,
                                    int64_t wanted);

  static uint64_t compaction_scratch_bytes(int64_t /*count*/) { return 0; }
  /// `make_write(total)` gives the job that takes each index that passes, and its number.
  template <typename Test, typename MakeWrite>
  static void compact(int64_t count, const Test& passes, const MakeWrite& make_write) {
    int64_t total = 0;
    for (int64_t index = 0; index < count; ++index) {
      total += passes(index) ? 1 : 0;
    }
    compact_into(count, passes, make_write(total), &total);
  }
  /// The same into room that is there already, so that the host need not wait for the total.
  template <typename Test, typename Write>
  static void compact_into(int64_t count, const Test& passes, const Write& write, int64_t* total) {
    int64_t number = 0;
    for (int64_t index = 0; index < count; ++index) {
      if (passes(index)) {
        write(index, number++);
      }
    }
    *total = number;
  }

  /// The tensor with its values on the host, which waits for them.
  static Tensor fetch(const Tensor& tensor) { return tensor; }
  const TensorFactory& memory() const { return context_.host().memory(); }

  /// For an output whose shape data decides. Null if the node leaves it out.
  template <typename T>
  T* make_output(size_t index, const Shape& shape) const {
    return context_.has_output(index)
               ? elements<T>(context_.output(index) = memory().make(data_type_of<T>, shape))
               : nullptr;
  }

 private:
  void for_ranges(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body);

  KernelContext& context_;
  int32_t fault_flag_ = 0;
  const char* fault_message_ = nullptr;
};

}  // namespace tare::internal
