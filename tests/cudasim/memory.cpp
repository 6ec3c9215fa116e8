// Blocks of device and pinned memory. Device pages are closed to the host except while work runs.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/base/arithmetic.h"
#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

using tare::internal::round_up;

constexpr uint64_t page_bytes = 4096;
constexpr uint64_t block_alignment = 256;
constexpr unsigned char poison_byte = 0xFF;

/// A block starts this far into its pages, so that it is aligned to 256 bytes and no more. The
/// bytes before and after it are red zones, and beyond them lies a page that is never opened.
constexpr uint64_t lead_bytes = block_alignment;

uint64_t footprint(uint64_t bytes) {
  return round_up(lead_bytes + bytes + block_alignment, page_bytes);
}

/// What a block takes of the device.
uint64_t charged_bytes(uint64_t bytes) {
  constexpr uint64_t large_page = uint64_t{2} << 20U;
  return round_up(bytes, bytes > large_page / 2 ? large_page : block_alignment);
}

cudaError_t allocate_block(const Call& call, void** pointer, uint64_t bytes, Region::Kind kind) {
  Machine& state = machine();
  const bool pinned = kind == Region::Kind::pinned;
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  if (bytes > uint64_t{1} << 44U ||
      (!pinned && !state.charge(current_device(), charged_bytes(bytes)))) {
    return noted(cudaErrorMemoryAllocation);
  }
  const uintptr_t first = map_hidden(0, footprint(bytes) + 2 * page_bytes) + page_bytes;
  const uintptr_t start = first + lead_bytes;
  set_access(first, footprint(bytes), true);
  std::memset(to_pointer(first), poison_byte, lead_bytes);
  std::memset(to_pointer(start + bytes), poison_byte, footprint(bytes) - lead_bytes - bytes);
  poison(start, bytes);
  set_access(first, footprint(bytes), pinned);

  state.regions.emplace(start, Region{kind, start, bytes, current_device()});
  ++state.counts.objects;
  state.counts.device_allocations += pinned ? 0 : 1;
  state.counts.pinned_bytes += pinned ? bytes : 0;
  *pointer = to_pointer(start);
  return cudaSuccess;
}

const Region& live_block(void* pointer, Region::Kind kind, const char* rule) {
  const auto found = machine().regions.find(to_address(pointer));
  require(found != machine().regions.end() && found->second.kind == kind, rule,
          "what is freed is not the start of a live block of that kind");
  return found->second;
}

void free_block(const Region region) {
  const uintptr_t first = region.start - lead_bytes;
  set_access(first, footprint(region.bytes), true);
  const auto is_untouched = [](uintptr_t from, uintptr_t to) {
    const auto* bytes = static_cast<const unsigned char*>(to_pointer(from));
    return std::all_of(bytes, bytes + (to - from),
                       [](unsigned char byte) { return byte == poison_byte; });
  };
  require(is_untouched(first, region.start) &&
              is_untouched(region.end(), first + footprint(region.bytes)),
          "P2", "something wrote just outside a block");
  unmap(first - page_bytes, footprint(region.bytes) + 2 * page_bytes);

  Machine& state = machine();
  state.regions.erase(region.start);
  --state.counts.objects;
  if (region.kind == Region::Kind::pinned) {
    state.counts.pinned_bytes -= region.bytes;
  } else {
    state.refund(region.device, charged_bytes(region.bytes));
  }
}

cudaError_t free_now(std::string_view function, void* pointer, Region::Kind kind,
                     const char* rule) {
  const Call call(function, Call::Kind::frees);
  if (pointer != nullptr && call.refusal() == cudaSuccess) {
    const Region& region = live_block(pointer, kind, rule);
    machine().require_unused(region, rule);
    free_block(region);
  }
  return noted(call.refusal());
}

}  // namespace

void poison(uintptr_t start, uint64_t bytes) {
  // Bounded, or a large device would not fit in this machine.
  constexpr uint64_t most_in_a_block = uint64_t{16} << 20U;
  constexpr uint64_t most_in_all = uint64_t{256} << 20U;
  std::memset(to_pointer(start), poison_byte,
              std::min(bytes, machine().counts.device_bytes > most_in_all ? 0 : most_in_a_block));
}

void set_access(uintptr_t start, uint64_t bytes, bool open) {
  const uintptr_t first = start / page_bytes * page_bytes;
  require(mprotect(to_pointer(first), round_up(start + bytes, page_bytes) - first,
                   open ? PROT_READ | PROT_WRITE : PROT_NONE) == 0,
          "P0", "the simulator cannot change the protection of its pages");
}

uintptr_t map_hidden(uintptr_t address, uint64_t bytes) {
  void* mapped =
      mmap(to_pointer(address), bytes, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0), -1, 0);
  require(mapped != MAP_FAILED, "P0", "the simulator has run out of addresses");
  madvise(mapped, bytes, MADV_HUGEPAGE);  // Opening and closing small pages is 400 times slower.
  return to_address(mapped);
}

void unmap(uintptr_t start, uint64_t bytes) { munmap(to_pointer(start), bytes); }

const Region* Machine::region_at(uintptr_t address) const {
  const auto next = regions.upper_bound(address);
  return next != regions.begin() && address < std::prev(next)->second.end()
             ? &std::prev(next)->second
             : nullptr;
}

bool Machine::is_on_device(const void* start, uint64_t bytes, int device) const {
  const uintptr_t end = to_address(start) + bytes;
  for (const Region* region = region_at(to_address(start));
       region != nullptr && region->kind != Region::Kind::pinned && region->device == device &&
       region->accessible;
       region = region_at(region->end())) {
    if (end <= region->end()) {
      return true;
    }
  }
  return false;
}

bool Machine::is_pinned(const void* start, uint64_t bytes) const {
  const Region* region = region_at(to_address(start));
  return region != nullptr && region->kind == Region::Kind::pinned &&
         to_address(start) + bytes <= region->end();
}

void Machine::require_unused(const Region& region, const char* rule) const {
  for (const Queue& queue : queues) {
    for (const Work& work : queue.work) {
      require(std::ranges::none_of(
                  work.uses,
                  [&](uintptr_t used) { return used >= region.start && used < region.end(); }),
              rule, "memory is given back while queued work still uses it");
    }
  }
}

}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate_block(Call("cudaMalloc", Call::Kind::allocates), pointer, bytes,
                        Region::Kind::block);
}

cudaError_t cudaFree(void* pointer) {
  return free_now("cudaFree", pointer, Region::Kind::block, "M2");
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  require(flags == cudaHostAllocPortable, "M5", "pinned memory is not portable");
  return allocate_block(Call("cudaHostAlloc", Call::Kind::allocates), pointer, bytes,
                        Region::Kind::pinned);
}

cudaError_t cudaFreeHost(void* pointer) {
  return free_now("cudaFreeHost", pointer, Region::Kind::pinned, "M5");
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  const Call call("cudaMallocAsync", Call::Kind::allocates);
  require(machine().queue_of(stream).device == current_device(), "S7",
          "the stream is another device's");
  require(!machine().queue_of(stream).capture, "G3", "an allocation is captured");
  return allocate_block(call, pointer, bytes, Region::Kind::block);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  const Call call("cudaFreeAsync", Call::Kind::frees);
  require(!machine().queue_of(stream).capture, "G3", "a free is captured");
  if (call.refusal() == cudaSuccess) {
    machine().enqueue(machine().queue_of(stream),
                      {[region = live_block(pointer, Region::Kind::block, "M2")] {
                        machine().require_unused(
                            live_block(to_pointer(region.start), Region::Kind::block, "M2"), "M2");
                        free_block(region);
                      }});
  }
  return noted(call.refusal());
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Call call("cudaPointerGetAttributes");
  if (call.refusal() == cudaSuccess) {
    *attributes = {};
    if (const Region* region = machine().region_at(to_address(pointer))) {
      attributes->type =
          region->kind == Region::Kind::pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
      attributes->device = region->device;
    }
  }
  return noted(call.refusal());
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
