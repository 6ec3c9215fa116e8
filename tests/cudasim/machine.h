// The simulator's whole state, and the frame that every simulated call runs in.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/types.h>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <thread>

#include "tests/cudasim/control.h"

namespace cudasim {

/// Ends the test where real CUDA would do something undefined, or where we forbid what it allows.
/// The rules are listed in README.md.
[[noreturn]] void violation(const char* rule, std::string_view what);

inline void require(bool holds, const char* rule, std::string_view what) {
  if (!holds) {
    violation(rule, what);
  }
}

/// A block of device or pinned memory, or one mapping.
struct Region {
  enum class Kind : uint8_t { block, mapping, pinned };

  Kind kind;
  uintptr_t start;
  uint64_t bytes;
  int device;
  /// False for a mapping until access is granted.
  bool accessible = true;
  /// The chunk that a mapping shows.
  uint64_t chunk = 0;

  uintptr_t end() const { return start + bytes; }
};

struct Queue;

/// The moment at which a queue has finished that many pieces of work.
struct Point {
  Queue* queue;
  int64_t count;
};

struct Work {
  std::function<void()> run;
  /// Addresses that it was given.
  std::vector<uintptr_t> uses;
  /// Of other queues, which it waits for.
  std::vector<Point> after;
};

struct Capture {
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  bool is_spoiled = false;
  std::vector<Work> work;
};

struct Queue {
  enum class Kind : uint8_t { non_blocking, legacy, per_thread };

  uint64_t id;
  int device;
  Kind kind;
  std::deque<Work> work;
  int64_t queued = 0;
  int64_t finished = 0;
  std::optional<Capture> capture;

  Point end() { return {this, queued}; }
};

struct Event {
  int device;
  /// Empty until it is recorded.
  std::optional<Point> point;
};

struct Machine {
  std::recursive_mutex mutex;
  Settings settings;
  Counts counts;
  pid_t starter = 0;
  bool has_shut_down = false;
  /// For each device: ours, and another process's.
  std::vector<uint64_t> used_bytes;
  std::map<uintptr_t, Region> regions;
  /// Those of destroyed streams too, whose work goes on.
  std::list<Queue> queues;
  std::map<cudaStream_t, Queue*> streams;
  /// By device and by the number of the thread, which is 0 for the legacy stream.
  std::map<std::pair<int, uint64_t>, Queue*> default_streams;
  std::map<cudaEvent_t, Event> events;
  /// With the device of each.
  std::map<void*, int> blas_handles;
  std::map<std::string_view, void*> driver_functions;

  std::vector<std::string> failing_functions;
  int64_t calls_before_failure = 0;
  int64_t failures_left = 0;
  bool has_failed = false;

  /// Takes device memory if there is that much.
  bool charge(int device, uint64_t bytes);
  void refund(int device, uint64_t bytes);

  /// Null if the address is in none.
  const Region* region_at(uintptr_t address) const;
  /// Whether the range lies in one block, or in adjoining mappings, that `device` may use.
  bool is_on_device(const void* start, uint64_t bytes, int device) const;
  bool is_pinned(const void* start, uint64_t bytes) const;
  void require_unused(const Region& region, const char* rule) const;

  /// Rejects the null stream and one that is not alive.
  Queue& queue_of(cudaStream_t stream);
  /// Or records it, if the stream captures.
  cudaError_t enqueue(Queue& queue, Work work);
  void drain(Point until);
  /// It fails, and spoils them, if any of the device's streams capture.
  cudaError_t drain_device(int device);
};

Machine& machine();
bool exists(int device);
/// It opens the device, as any call does that needs a context.
int current_device();
/// Makes this thread like one that has never chosen a device.
void forget_selection();

/// Spoils the captures on the queues that pass the test, and says whether there were any.
bool spoil_captures(const std::function<bool(const Queue&)>& is_hit);
/// Spoils those that forbid this thread the call, which allocates, frees or waits.
bool is_forbidden_by_a_capture(std::string_view function);
/// Whether `queue` is the legacy stream, and would wait for `other`.
inline bool blocks_on(const Queue& queue, const Queue& other) {
  return queue.kind == Queue::Kind::legacy && other.kind == Queue::Kind::per_thread &&
         other.device == queue.device;
}

/// Holds the lock for one call, and decides whether it is to fail.
class Call {
 public:
  enum class Kind : uint8_t { ordinary, allocates, frees };

  explicit Call(std::string_view function, Kind kind = Kind::ordinary);

  /// cudaSuccess unless there is no driver, a capture forbids it, or a failure was asked for.
  cudaError_t refusal() const { return refusal_; }
  /// The same, as the driver would say it.
  CUresult driver_refusal() const;

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
  cudaError_t refusal_ = cudaSuccess;
};

/// A static one of these lets the driver's function be looked up, which is the only way to it.
struct DriverFunction {
  template <typename Function>
  DriverFunction(std::string_view name, Function* function) {
    machine().driver_functions.emplace(name, reinterpret_cast<void*>(function));
  }
};

/// Notes an error in the thread's last-error slot, and gives it back.
cudaError_t noted(cudaError_t status);

/// Fills the start of new memory, which must be writable, with bits that make a NaN.
void poison(uintptr_t start, uint64_t bytes);
/// Lets this process touch the pages around a range, or not.
void set_access(uintptr_t start, uint64_t bytes, bool open);
/// Fresh pages that nothing may touch, at `address` if that is not 0.
uintptr_t map_hidden(uintptr_t address, uint64_t bytes);
void unmap(uintptr_t start, uint64_t bytes);

inline void* to_pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline uintptr_t to_address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// The lowest that is not a key of `live`, so that a destroyed object's handle soon comes back.
template <typename Handle, typename Object>
Handle unused_handle(const std::map<Handle, Object>& live) {
  uintptr_t number = 16;
  while (live.contains(static_cast<Handle>(to_pointer(number)))) {
    number += 16;
  }
  return static_cast<Handle>(to_pointer(number));
}

}  // namespace cudasim
