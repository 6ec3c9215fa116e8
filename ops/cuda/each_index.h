// Runs a kernel that is written once for both devices, as a job for each index, on CUDA.
#pragma once

#include "ops/cuda/kernel.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

template <typename Job>
__global__ void do_for_each_index(const __grid_constant__ Job job, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    job(index);
  }
}

struct EachOnCuda {
  /// As EachOnCpu's. The job's call is constexpr, which lets a CUDA kernel make it.
  template <typename Job>
  static void run(KernelContext& context, int64_t count, int64_t /*cost*/, const Job& job) {
    launch_over(count, stream_of(context), do_for_each_index<Job>, job, count);
  }
};

}  // namespace tare::internal::cuda
