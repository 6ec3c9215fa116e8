// A child that is forked while another thread is inside tare can go on to use tare.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "allocators/system.h"
#include "core/base/log.h"
#include "core/base/thread_pool.h"
#include "tare/devices.h"
#include "tare/tensor.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

class Fork : public testing::Test {
 protected:
  /// For a callback that tare makes with a lock held. The first call lasts until well after the
  /// fork has been asked for.
  void linger() {
    if (!is_inside_.exchange(true)) {
      is_inside_.notify_all();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  /// Forks once another thread's `action` lingers, and has the child do the same.
  bool child_gets_through(const std::function<void()>& action) {
    std::atomic<bool> has_forked = false;
    const std::jthread other([&] {
      action();
      has_forked.wait(false);
    });
    is_inside_.wait(false);
    const pid_t child = fork();
    if (child == 0) {
      alarm(10);
      action();
      _exit(0);
    }
    has_forked = true;
    has_forked.notify_all();
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }

 private:
  std::atomic<bool> is_inside_ = false;
};

/// It has a lock of its own.
class Lingering final : public SystemAllocator {
 public:
  Lingering(std::function<void()> linger, bool per_tensor)
      : linger_(std::move(linger)), per_tensor_(per_tensor) {}

  void* allocate(const AllocationRequest& request) override {
    const std::scoped_lock lock(mutex_);
    linger_();
    return SystemAllocator::allocate(request);
  }
  AllocatorTraits traits() const override { return {.per_tensor = per_tensor_}; }

 private:
  std::function<void()> linger_;
  bool per_tensor_;
  std::mutex mutex_;
};

void make_a_tensor() { const Tensor tensor(DataType::float32, {10}); }

TEST_F(Fork, WaitsForAThreadThatIsInAPool) {
  const Registration registration =
      register_instance("slow", std::make_shared<Lingering>([this] { linger(); }, false));
  EXPECT_TRUE(child_gets_through(make_a_tensor));
}

TEST_F(Fork, WaitsForAThreadThatIsInAnAllocatorWithNoPool) {
  const Registration registration =
      register_instance("slow", std::make_shared<Lingering>([this] { linger(); }, true));
  EXPECT_TRUE(child_gets_through(make_a_tensor));
}

TEST_F(Fork, WaitsForAThreadThatPutsAnAllocatorInService) {
  const Registration registration =
      register_allocator({.name = "slow", .create = [this](const AllocatorQuery&) {
                            linger();
                            return std::make_shared<SystemAllocator>();
                          }});
  EXPECT_TRUE(child_gets_through(make_a_tensor));
}

TEST_F(Fork, WaitsForAThreadThatLogs) {
  set_log_handler([this](std::string_view) { linger(); });
  EXPECT_TRUE(child_gets_through([] { log_line("a line"); }));
  set_log_handler({});
}

TEST_F(Fork, AChildDoesNotWaitForAWorkerThatWasInAJob) {
  ThreadPool pool(2);
  std::atomic<bool> has_joined = false;
  std::atomic<bool> has_forked = false;
  pid_t child = -1;
  pool.for_each(2, [&](int64_t /*index*/, int worker) {
    if (worker == 0) {
      has_joined.wait(false);
      child = fork();
      alarm(child == 0 ? 10 : 0);
      has_forked = true;
      has_forked.notify_all();
    } else {
      has_joined = true;
      has_joined.notify_all();
      has_forked.wait(false);
    }
  });
  if (child == 0) {
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tare::internal
