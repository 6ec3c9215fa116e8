#include "core/base/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace tare::internal {
namespace {

/// A holder may be waiting for a lock that the forking thread has, such as one that another
/// library's fork handler took. The parent must not hang for that.
constexpr auto longest_wait_to_fork = std::chrono::seconds(30);
constexpr auto time_between_looks = std::chrono::microseconds(50);

std::atomic<int> threads_holding_off = 0;
std::atomic<int> forks_under_way = 0;
std::atomic<int> generation = 0;
thread_local int hold_depth = 0;
thread_local int fork_depth = 0;

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(prepare_to_fork, resume_in_parent, resume_in_child);

}  // namespace

void prepare_to_fork() noexcept {
  if (fork_depth++ > 0) {
    return;
  }
  ++forks_under_way;
  // Counted as a hold, so that the fork handlers of other libraries may call tare.
  const int own_holds = hold_depth++ > 0 ? 1 : 0;
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_to_fork;
  while (threads_holding_off > own_holds && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(time_between_looks);
  }
}

void resume_in_parent() noexcept {
  if (--fork_depth == 0) {
    --hold_depth;
    --forks_under_way;
  }
}

void resume_in_child() noexcept {
  if (--fork_depth == 0) {
    threads_holding_off = --hold_depth > 0 ? 1 : 0;
    forks_under_way = 0;
    ++generation;
  }
}

int fork_generation() noexcept { return generation; }

void hold_off_fork() noexcept {
  if (hold_depth++ > 0) {
    return;
  }
  ++threads_holding_off;
  while (forks_under_way > 0) {
    --threads_holding_off;
    std::this_thread::sleep_for(time_between_looks);
    ++threads_holding_off;
  }
}

void allow_fork() noexcept {
  if (--hold_depth == 0) {
    --threads_holding_off;
  }
}

}  // namespace tare::internal
