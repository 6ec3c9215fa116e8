// Shares the tasks of one kernel among a session's threads.
#pragma once

#include <cstdint>
#include <memory>

#include "core/base/function_ref.h"

namespace tare::internal {

/// Workers spin briefly between jobs, because kernels follow each other within microseconds, and
/// then sleep. Any thread may call; one that finds the workers taken runs its tasks by itself.
class ThreadPool {
 public:
  /// `threads` counts the caller.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `task(index, worker)` for each index below `count`. `worker` is below `size()`, and no
  /// two tasks of a call run at once with the same one. A task's exception is thrown from here.
  void for_each(int64_t count, FunctionRef<void(int64_t, int)> task);

  /// Calls `body(begin, end)` on ranges that cover [0, count). `cost` is roughly the number of
  /// elements touched for each index; work too small to share stays on the calling thread.
  void for_ranges(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body);

 private:
  class Workers;

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace tare::internal
