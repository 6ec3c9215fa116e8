#include "core/base/thread_pool.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/arithmetic.h"

namespace tare::internal {
namespace {

constexpr auto spin_time = std::chrono::microseconds(500);
constexpr int64_t least_shared_cost = 16384;
constexpr int64_t ranges_per_thread = 4;
constexpr size_t cache_line = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Spins for a while, and says whether `word` has ceased to hold `old`.
bool changes_soon(const std::atomic<uint32_t>& word, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (int turn = 1; word.load() == old; ++turn) {
    relax();
    if (turn % 32 == 0 && std::chrono::steady_clock::now() > deadline) {
      return false;
    }
  }
  return true;
}

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : shares_(threads) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    stopping_ = true;
    epoch_ += 2;
    epoch_.notify_all();
  }

  /// Apart from the constructor, so that threads are stopped if a later one cannot start.
  void start() {
    for (int worker = 1; std::cmp_less(worker, shares_.size()); ++worker) {
      threads_.emplace_back([this, worker] { serve(worker); });
    }
  }

  /// A forked child has none of the threads.
  bool is_inherited() const { return getpid() != process_; }

  bool try_run(int64_t count, FunctionRef<void(int64_t, int)> task) {
    if (taken_.exchange(true)) {
      return false;
    }
    const auto threads = static_cast<int64_t>(shares_.size());
    for (int64_t worker = 0; worker < threads; ++worker) {
      shares_[worker].next.store(count * worker / threads, std::memory_order_relaxed);
      shares_[worker].end = count * (worker + 1) / threads;
    }
    task_ = &task;
    ++epoch_;
    epoch_.notify_all();
    work(0);
    ++epoch_;
    wait_until_all_have_left();
    const std::exception_ptr error = std::exchange(error_, nullptr);
    taken_ = false;
    if (error) {
      std::rethrow_exception(error);
    }
    return true;
  }

 private:
  /// Each thread starts on a stretch of its own, so that from one kernel to the next it meets the
  /// data that is already in its cache, and then helps the others.
  struct alignas(cache_line) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void wait_until_all_have_left() {
    for (uint32_t inside = inside_; inside != 0; inside = inside_) {
      if (changes_soon(inside_, inside)) {
        continue;
      }
      if (is_inherited()) {
        inside_ = 0;  // It was counted in the parent.
      }
      inside_.wait(inside);
    }
  }

  void serve(int worker) {
    for (uint32_t seen = 0; !stopping_;) {
      if (!changes_soon(epoch_, seen)) {
        epoch_.wait(seen);
      }
      seen = epoch_;
      if (seen % 2 == 1) {
        ++inside_;
        if (epoch_ == seen) {
          work(worker);
        }
        --inside_;
        inside_.notify_one();
      }
    }
  }

  void work(int worker) {
    try {
      for (size_t offset = 0; offset < shares_.size(); ++offset) {
        Share& share = shares_[(worker + offset) % shares_.size()];
        for (int64_t index = share.next++; index < share.end; index = share.next++) {
          (*task_)(index, worker);
        }
      }
    } catch (...) {
      const std::scoped_lock lock(error_mutex_);
      error_ = std::current_exception();
    }
  }

  pid_t process_ = getpid();
  std::vector<Share> shares_;
  const FunctionRef<void(int64_t, int)>* task_ = nullptr;
  /// Odd while a job is open. A worker that wakes after it has closed is not waited for.
  std::atomic<uint32_t> epoch_ = 0;
  std::atomic<uint32_t> inside_ = 0;
  std::atomic<bool> taken_ = false;
  std::atomic<bool> stopping_ = false;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest goes.
};

ThreadPool::ThreadPool(int threads) : size_(threads) {
  if (threads > 1) {
    workers_ = std::make_unique<Workers>(threads);
    workers_->start();
  }
}

ThreadPool::~ThreadPool() {
  if (workers_ && workers_->is_inherited()) {
    static_cast<void>(workers_.release());  // To join them would hang or abort.
  }
}

void ThreadPool::for_each(int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (count > 1 && workers_ && workers_->try_run(count, task)) {
    return;
  }
  for (int64_t index = 0; index < count; ++index) {
    task(index, 0);
  }
}

void ThreadPool::for_ranges(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  // Tiny steps come here, and the divisions below would take longer than their work.
  if (count < least_shared_cost && cost < least_shared_cost && count * cost < least_shared_cost) {
    if (count > 0) {
      body(0, count);
    }
    return;
  }
  const int64_t least = ceil_divide(least_shared_cost, std::max<int64_t>(cost, 1));
  const int64_t most = size_ > 1 ? size_ * ranges_per_thread : 1;
  const int64_t ranges = std::clamp<int64_t>(count / least, 1, most);
  const int64_t length = std::max<int64_t>(ceil_divide(count, ranges), 1);
  for_each(ceil_divide(count, length), [&](int64_t index, int /*worker*/) {
    body(index * length, std::min(count, (index + 1) * length));
  });
}

}  // namespace tare::internal
