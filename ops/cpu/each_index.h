// Runs a kernel that is written once for both devices, as a job for each index, on the CPU.
#pragma once

#include "core/op/engine.h"

namespace tare::internal {

struct EachOnCpu {
  /// Calls `job(index)` for each index below `count`. `cost` is the elements that one touches.
  template <typename Job>
  static void run(KernelContext& context, int64_t count, int64_t cost, const Job& job) {
    context.threads().for_ranges(count, cost, [&job](int64_t begin, int64_t end) {
      const Job local = job;  // No store can change a copy, so the loop can be vectorised.
      for (int64_t index = begin; index < end; ++index) {
        local(index);
      }
    });
  }
};

}  // namespace tare::internal
