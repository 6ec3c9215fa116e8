#include "core/device/queued_work.h"

#include "core/base/check.h"

namespace tare::internal {

void QueuedWork::watch(const Stream& stream) {
  const std::scoped_lock lock(mutex_);
  own_streams_.push_back(&stream);
}

std::shared_ptr<StreamMark> QueuedWork::mark_of(const Stream& stream) {
  const uint64_t id = stream.id();
  const std::scoped_lock lock(mutex_);
  if (const auto found = marks_.find(id); found != marks_.end()) {
    return found->second;
  }
  // A program may make a stream for each request.
  std::erase_if(marks_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->is_passed();
  });
  return marks_.emplace(id, stream.create_mark()).first->second;
}

bool QueuedWork::try_wait() noexcept {
  const std::scoped_lock lock(mutex_);
  for (const Stream* stream : own_streams_) {
    stream->wait_for_own_work();
  }
  for (const auto& [id, mark] : marks_) {
    mark->wait();
  }
  return !(has_unmarked_work_ || has_work_anywhere_) || try_wait_for_device();
}

void QueuedWork::wait_for_work_anywhere() {
  const std::scoped_lock lock(mutex_);  // Another thread may be in the middle of this wait.
  TARE_CHECK_AS(device, !has_work_anywhere_ || try_wait_for_device(),
                "the run has to wait for the whole GPU, since another library has had memory that "
                "it reuses, and cannot while the program captures a graph");
}

// The flags are cleared first, since work that is noted during the wait may not be covered by it.
bool QueuedWork::try_wait_for_device() noexcept {
  has_unmarked_work_ = false;
  const bool had_work_anywhere = has_work_anywhere_.exchange(false);
  if (backend_->try_wait_for_device(device_index_)) {
    return true;
  }
  (had_work_anywhere ? has_work_anywhere_ : has_unmarked_work_) = true;
  return false;
}

void* RunAllocator::allocate(const AllocationRequest& request) {
  void* block = Adaptor::allocate(tagged(request));
  try {
    work_.wait_for_work_anywhere();
  } catch (...) {
    deallocate(block, request);
    throw;
  }
  return block;
}

void RunAllocator::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  cover_queued_work();
  Adaptor::deallocate(pointer, tagged(request));
}

void RunAllocator::end_run() noexcept {
  cover_queued_work();
  has_ended_ = true;
}

AllocationRequest RunAllocator::tagged(AllocationRequest request) const {
  request.stream = tag_ != nullptr ? tag_ : request.stream;
  return request;
}

void RunAllocator::cover_queued_work() noexcept {
  if (mark_ && (has_ended_ || !mark_->try_advance())) {
    work_.note_unmarked_work();
  }
}

}  // namespace tare::internal
