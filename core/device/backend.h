// What the core asks of an accelerator, and the registry that finds its back end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/function_ref.h"
#include "core/device/device_traits.h"
#include "tare/devices.h"
#include "tare/registration.h"

namespace tare::internal {

struct StreamCounts {
  /// Kernels and library calls, those inside a graph too.
  uint64_t launches = 0;
  /// The host's calls that queue work: launches, copies and whole graphs.
  uint64_t submissions = 0;
  uint64_t waits = 0;
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;

  void add_launch() {
    ++launches;
    ++submissions;
  }
};

/// Launches that a stream has captured with their arguments, to be queued again by one call. It
/// may be destroyed while they are still queued.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;

  /// Of the work in it.
  StreamCounts counts;
};

/// A place in a caller's stream. It can be waited for from any thread, even once the stream has
/// gone.
class StreamMark {
 public:
  virtual ~StreamMark() = default;

  /// To the end of what the stream holds now, and says whether it could. Only a thread that has a
  /// Stream entered on it may call this.
  virtual bool try_advance() noexcept = 0;
  virtual bool is_passed() const noexcept = 0;
  virtual void wait() const noexcept = 0;
};

/// A copy of `count` stretches of `bytes` each.
struct RowCopy {
  struct Side {
    uint64_t offset;
    uint64_t stride;
  };

  uint64_t count;
  uint64_t bytes;
  Side from;
  Side to;
};

/// A queue of work on one device, with the library handles that go with it. One thread at a time
/// uses it, between `enter` and `leave`.
class Stream {
 public:
  enum class Direction : uint8_t { upload, download, within_device };

  /// `write_small` takes a launch for so many.
  static constexpr uint64_t small_bytes = 1024;

  virtual ~Stream() = default;

  /// Makes the device the thread's current one. Work goes to `foreign`, if that is not null; it
  /// is an error if that stream would not simply run it.
  virtual void enter(void* foreign) = 0;
  /// Has the work that follows wait for what the device's default stream holds now.
  virtual void follow_default_stream() = 0;
  /// Restores the thread's device.
  virtual void leave() noexcept = 0;
  /// What allocation requests carry.
  virtual void* handle() const = 0;
  /// No other stream ever has it. A handle may stand for several, in different threads or in turn.
  virtual uint64_t id() const = 0;
  virtual std::unique_ptr<StreamMark> create_mark() const = 0;

  /// Host memory must be page-locked, and stay as it is until the next `wait`.
  virtual void copy(const void* source, uint64_t bytes, void* destination, Direction direction) = 0;
  /// An upload from page-locked memory that starts after the work so far, and goes on beside the
  /// work that follows. Only the work after `join_uploads` is sure to come after it.
  virtual void upload_aside(const void* source, uint64_t bytes, void* destination) = 0;
  virtual void join_uploads() = 0;
  /// An upload that has read its source, which may be any host memory, when it returns.
  virtual void write_small(const void* source, uint64_t bytes, void* destination) = 0;
  /// Within the device.
  virtual void copy_rows(const void* source, const RowCopy& rows, void* destination) = 0;
  /// Within the device, or in place. Every byte but 0 becomes 1.
  virtual void copy_booleans(const void* source, uint64_t count, void* destination) = 0;
  virtual bool is_page_locked(const void* host) = 0;
  virtual void wait() = 0;
  /// For the work that did not go to a caller's stream. Any thread may call it, at any time.
  virtual void wait_for_own_work() const noexcept = 0;

  /// Records what `queue_work` queues, and runs none of it. The work must not allocate, free, wait,
  /// or copy to or from the host. After an error the stream is as it was.
  virtual std::unique_ptr<LaunchGraph> capture(FunctionRef<void()> queue_work) = 0;
  /// It may come from any stream of the device.
  virtual void launch(const LaunchGraph& graph) = 0;

  /// Names a stretch of work for a profiler.
  virtual void begin_range(const char* name) = 0;
  virtual void end_range() noexcept = 0;

  /// Since the last `enter`.
  StreamCounts counts;
};

/// Every call leaves the thread's current device as it was.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual int device_count() const = 0;
  /// Fills in all but the limit and the held bytes.
  virtual DeviceInfo describe(int index) const = 0;
  /// Throws OutOfMemory if its libraries find no room on the device.
  virtual std::unique_ptr<Stream> create_stream(int index) const = 0;
  /// True once no stream of the device has work left, or the device has failed. False if the wait
  /// is refused because the program is capturing a graph, which it then spoils.
  [[nodiscard]] virtual bool try_wait_for_device(int index) const noexcept = 0;
};

/// How a back end describes itself.
struct BackendEntry {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;
  int priority = 0;
  DeviceTraits traits;
  /// Takes the address of a remote device, and throws if no device answers.
  std::function<std::shared_ptr<Backend>(const std::string&)> create;
};

[[nodiscard]] Registration register_backend(BackendEntry entry);

/// A shared library that holds a back end, with its allocators and kernels.
struct BackendLibrary {
  DeviceKind kind;
  /// It is looked for beside libtare, unless the environment's `variable` gives a path.
  const char* file;
  const char* variable;
  /// These two go into the error if it cannot be loaded.
  const char* description;
  const char* how_to_build;
};

/// A static one of these tells `load_backend` of a library.
struct BackendLibraryDeclaration {
  explicit BackendLibraryDeclaration(const BackendLibrary& library);
};

/// Registers what the kind's library holds, if it has one that is not loaded. It enables nothing.
void load_backend(DeviceKind kind);

/// The files of the code that runs on a kind of device: libtare, and any library that it has
/// loaded.
std::vector<std::filesystem::path> libraries_for(DeviceKind kind);

/// Enables the kind of device, on the first call.
std::shared_ptr<Backend> backend_for(DeviceKind kind, const std::string& address = {});
/// The same, and it is an error if there is no such device.
std::shared_ptr<Backend> backend_for(Device device);

bool is_enabled(DeviceKind kind);
void disable_backends();

}  // namespace tare::internal

/// The one entry point of a back end's library. It registers all that the library holds, unless it
/// is of another version than `version`; either way it gives its own.
extern "C" const char* tare_register_backend(const char* version);
