// Follows the work on one device, so that memory is reused or given back only after its last use.
// A wait for the whole device would do, but it spoils any graph that the program is capturing.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "core/base/fork.h"
#include "core/device/backend.h"
#include "core/memory/adaptor.h"

namespace tare::internal {

/// Thread-safe.
class QueuedWork {
 public:
  QueuedWork(std::shared_ptr<const Backend> backend, int device_index)
      : backend_(std::move(backend)), device_index_(device_index) {}

  /// The stream must last as long as there are waits.
  void watch(const Stream& stream);
  /// Of the caller's stream that `stream` has entered. Waits reach as far as it has been advanced.
  std::shared_ptr<StreamMark> mark_of(const Stream& stream);

  /// Memory is about to be freed that work past the marks may use. The next `try_wait` is for the
  /// whole device.
  void note_unmarked_work() noexcept { has_unmarked_work_ = true; }
  /// The same, for work on any stream at all, so that even the memory's own stream must wait.
  void note_work_anywhere() noexcept { has_work_anywhere_ = true; }

  /// True once no work uses what has been freed. Either way, the work of all runs so far is done.
  [[nodiscard]] bool try_wait() noexcept;
  /// After taking a block, and before using it.
  void wait_for_work_anywhere();

 private:
  bool try_wait_for_device() noexcept;

  std::shared_ptr<const Backend> backend_;
  int device_index_;
  Mutex mutex_;
  std::vector<const Stream*> own_streams_;
  /// By the stream's ID.
  std::map<uint64_t, std::shared_ptr<StreamMark>> marks_;
  std::atomic<bool> has_unmarked_work_ = false;
  std::atomic<bool> has_work_anywhere_ = false;
};

/// A device's allocator as one run uses it.
class RunAllocator final : public Adaptor {
 public:
  /// `mark` is null for a stream of tare's own. `tag`, unless it is null, takes the place of each
  /// request's stream. `upstream` keeps `work` alive.
  RunAllocator(std::shared_ptr<Allocator> upstream, QueuedWork& work,
               std::shared_ptr<StreamMark> mark, void* tag)
      : Adaptor(std::move(upstream)), work_(work), mark_(std::move(mark)), tag_(tag) {}

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;

  /// From then on, blocks may be freed on any thread, and the caller's stream is left alone.
  void end_run() noexcept;

 private:
  AllocationRequest tagged(AllocationRequest request) const;
  void cover_queued_work() noexcept;

  QueuedWork& work_;
  std::shared_ptr<StreamMark> mark_;
  void* tag_;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace tare::internal
