// The interface that every source of tensor memory implements, and the registry that picks one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/device.h"
#include "tare/error.h"
#include "tare/registration.h"

namespace tare {

enum class MemoryKind : uint8_t { host, device };

enum class Purpose : uint8_t {
  weights,   ///< Lives as long as a session.
  arena,     ///< Activations and scratch.
  transfer,  ///< Host memory that a device copies from or to.
  output,    ///< Handed to the caller.
};

struct AllocationRequest {
  uint64_t bytes = 0;       ///< Never 0.
  uint64_t alignment = 64;  ///< A power of two.
  Device device;
  void* stream = nullptr;  ///< The cudaStream_t whose work will use the memory, if any.
  Purpose purpose = Purpose::arena;
};

struct AllocatorTraits {
  /// Host memory that a device can copy asynchronously.
  bool page_locked = false;
  /// Allocating and freeing are queued on the request's stream, as with cudaMallocAsync.
  bool stream_ordered = false;
  /// Wants one call for each tensor, with no pool or arena above it.
  bool per_tensor = false;
  /// If not 0, blocks whose size and alignment are multiples of this many bytes are just pages:
  /// any such range of them can be freed by itself, and `extend` may work.
  uint64_t page_bytes = 0;
  /// If not 0, the most that it can hand out at once. A device's limit is never above this.
  uint64_t capacity_bytes = 0;
  /// The NUMA node that host memory comes from, or -1.
  int numa_node = -1;
};

struct AllocatorStatistics {
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;
};

/// A source of memory. It is called from many threads at once.
class Allocator {
 public:
  Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  virtual ~Allocator();

  /// Throws OutOfMemory, or returns null, if there is no room.
  virtual void* allocate(const AllocationRequest& request) = 0;
  /// `request` is the one that `pointer` was allocated with.
  virtual void deallocate(void* pointer, const AllocationRequest& request) noexcept = 0;

  /// Allocates at exactly `end`, where an earlier block ends, or returns false. Only called if
  /// the traits give `page_bytes`.
  virtual bool extend(void* end, const AllocationRequest& request);

  virtual AllocatorTraits traits() const;
  /// Zeros unless the allocator counts for itself.
  virtual AllocatorStatistics statistics() const;
  /// Hands cached memory back.
  virtual void trim();
};

/// What the registry is asked to find an allocator for.
struct AllocatorQuery {
  MemoryKind kind = MemoryKind::host;
  /// The device that the memory is on or, for host memory, the one that it works for.
  Device device;
  /// CUDA has been asked for, and a device has answered.
  bool cuda_enabled = false;
  /// The NUMA node nearest the device, or -1.
  int numa_node = -1;
};

struct AllocatorEntry {
  std::string name;
  MemoryKind kind = MemoryKind::host;
  /// Of the entries that can serve, the highest wins; a tie between the leaders is an error.
  int priority = 50;
  std::function<std::shared_ptr<Allocator>(const AllocatorQuery&)> create;
  /// Says why the entry cannot serve, or nothing if it can. May be left empty.
  std::function<std::optional<std::string>(const AllocatorQuery&)> refusal;
};

/// Adds an entry for as long as the result lives. Safe during static initialisation. Sessions
/// keep the allocators that they were loaded with.
[[nodiscard]] Registration register_allocator(AllocatorEntry entry);

/// Registers what a plug-in holds (see tare/c_api.h and tare/c_op.h) for as long as the result
/// lives. The library itself is never unloaded.
[[nodiscard]] Registration load_plugin(const std::filesystem::path& library);

struct AllocatorVerdict {
  std::string name;
  MemoryKind kind = MemoryKind::host;
  int priority = 0;
  bool selected = false;
  /// Why it won or lost.
  std::string reason;
};

/// Every host allocator and, for a GPU, every device allocator, as a session on `device` would
/// choose among them now. `forced` is SessionOptions::allocator.
std::vector<AllocatorVerdict> explain_allocators(Device device = {},
                                                 const std::string& forced = {});

}  // namespace tare
