// An accelerator in use: its memory under its limit, and its streams.
#pragma once

#include <memory>
#include <vector>

#include "core/base/fork.h"
#include "core/device/backend.h"
#include "core/device/queued_work.h"
#include "tare/allocator.h"

namespace tare::internal {

class Pool;

/// Sessions and buffers share it, and all that it holds goes back with the last of them. No static
/// object keeps it, so nothing is left to free on the device when the process exits.
class OpenDevice : public std::enable_shared_from_this<OpenDevice> {
 public:
  /// Makes the first stream before any memory is taken, and then sets the limit from what is left.
  /// `settled_limit` is the limit from an earlier opening.
  OpenDevice(Device device, const DeviceOptions& options, std::optional<uint64_t> settled_limit);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  Device device() const { return device_; }
  const std::string& allocator_name() const { return allocator_name_; }
  uint64_t limit_bytes() const { return limit_bytes_; }
  /// It keeps the device open.
  std::shared_ptr<Allocator> allocator() { return {shared_from_this(), allocator_.get()}; }

  /// Call before freeing memory that runs on any stream have used, such as weights.
  void wait_for_runs() noexcept;
  /// Call before freeing memory that another library has had, and may have work queued on.
  void note_work_anywhere() noexcept;

  /// A stream that one thread has to itself, with the device current.
  class Lease {
   public:
    /// Work goes to the caller's `foreign` stream, if that is not null.
    Lease(OpenDevice& device, void* foreign);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Stream& stream() const { return *stream_; }
    /// `allocator`, which draws on the device's, for the work of this lease. Call it once.
    std::shared_ptr<Allocator> use(std::shared_ptr<Allocator> allocator);
    /// Says that the stream has just been waited for, so others may reuse the memory that it freed.
    void settle() const;

   private:
    OpenDevice& device_;
    std::unique_ptr<Stream> stream_;
    bool is_foreign_;
    std::shared_ptr<RunAllocator> allocator_;
  };

 private:
  std::unique_ptr<Stream> create_stream();
  std::unique_ptr<Stream> borrow_stream();

  Device device_;
  std::shared_ptr<Backend> backend_;
  QueuedWork work_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Stream>> idle_streams_;
  std::string allocator_name_;
  uint64_t limit_bytes_ = 0;
  /// After the streams, since freeing may use them.
  std::shared_ptr<Allocator> allocator_;
  /// Null if the allocator wants none.
  Pool* pool_ = nullptr;
};

/// The first call for a device settles its options.
std::shared_ptr<OpenDevice> open_device(Device device, const DeviceOptions& options = {});

}  // namespace tare::internal
