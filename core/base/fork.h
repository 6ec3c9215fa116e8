// Keeps a forked child from inheriting a lock that is held, by a thread that the child lacks.
#pragma once

#include <mutex>

namespace tare::internal {

/// Between these two calls, `fork` in another thread waits. They may be nested.
void hold_off_fork() noexcept;
void allow_fork() noexcept;

/// It is larger in a child than it was in the parent.
int fork_generation() noexcept;

/// What `fork` does by itself, for a caller that must give up a lock of its own while it waits.
/// They may be nested around a fork.
void prepare_to_fork() noexcept;
void resume_in_parent() noexcept;
void resume_in_child() noexcept;

/// `hold_off_fork` for a scope.
class ForkHeldOff {
 public:
  ForkHeldOff() { hold_off_fork(); }
  ForkHeldOff(const ForkHeldOff&) = delete;
  ForkHeldOff& operator=(const ForkHeldOff&) = delete;
  ~ForkHeldOff() { allow_fork(); }
};

/// A mutex that is free in every forked child, with what it guards in one piece.
template <typename Inner>
class ForkSafe {
 public:
  void lock() {
    hold_off_fork();
    inner_.lock();
  }
  void unlock() {
    inner_.unlock();
    allow_fork();
  }

 private:
  Inner inner_;
};

using Mutex = ForkSafe<std::mutex>;
using RecursiveMutex = ForkSafe<std::recursive_mutex>;

}  // namespace tare::internal
