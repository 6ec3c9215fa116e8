// The driver's virtual memory calls.
#include <array>

#include "core/base/arithmetic.h"
#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

struct Chunk {
  uint64_t bytes;
  int device;
  bool released = false;
  bool mapped = false;
};

struct Reservation {
  uint64_t bytes;
  /// The whole mapping, with its slack for alignment.
  uintptr_t base;
  uint64_t span;
};

struct VirtualMemory {
  std::map<uintptr_t, Reservation> reservations;
  std::map<uint64_t, Chunk> chunks;
  uint64_t last_handle = 0;
};

VirtualMemory& memory() {
  static auto* const state = std::make_unique<VirtualMemory>().release();  // As with machine().
  return *state;
}

CUresult refusal_of(const Call& call) {
  if (call.refusal() != cudaSuccess) {
    return call.driver_refusal();
  }
  return machine().settings.has_virtual_memory ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

bool is_granular(uint64_t value) { return value % machine().settings.granularity == 0; }

void require_device_properties(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
              properties.requestedHandleTypes == 0 && properties.win32HandleMetaData == nullptr,
          "V5", "the properties are not those of plain pinned device memory");
}

void drop_if_unused(uint64_t handle) {
  if (const Chunk chunk = memory().chunks.at(handle); chunk.released && !chunk.mapped) {
    machine().refund(chunk.device, chunk.bytes);
    --machine().counts.objects;
    memory().chunks.erase(handle);
  }
}

bool has_mappings(uintptr_t start, uint64_t bytes) {
  const auto next = machine().regions.lower_bound(start);
  return machine().region_at(start) != nullptr ||
         (next != machine().regions.end() && next->first < start + bytes);
}

CUresult get_attribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const Call call("cuDeviceGetAttribute");
  require(attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "P0",
          "that attribute is not simulated");
  *value = machine().settings.has_virtual_memory ? 1 : 0;
  return call.driver_refusal();
}

CUresult get_granularity(size_t* granularity, const CUmemAllocationProp* properties,
                         CUmemAllocationGranularity_flags /*option*/) {
  const Call call("cuMemGetAllocationGranularity");
  require_device_properties(*properties);
  *granularity = machine().settings.granularity;
  return refusal_of(call);
}

CUresult reserve(CUdeviceptr* pointer, size_t bytes, size_t alignment, CUdeviceptr /*hint*/,
                 unsigned long long flags) {
  const Call call("cuMemAddressReserve", Call::Kind::allocates);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  require(flags == 0 && bytes > 0 && is_granular(bytes) && (alignment & (alignment - 1)) == 0, "V3",
          "a reservation's size, alignment or flags are wrong");
  const uint64_t unit = std::max(alignment, machine().settings.granularity);
  const uintptr_t base = map_hidden(0, bytes + 2 * unit);
  *pointer = tare::internal::round_up(base + 1, unit);
  memory().reservations.emplace(*pointer, Reservation{bytes, base, bytes + 2 * unit});
  ++machine().counts.objects;
  return CUDA_SUCCESS;
}

CUresult unreserve(CUdeviceptr start, size_t bytes) {
  const Call call("cuMemAddressFree", Call::Kind::frees);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  const auto reservation = memory().reservations.extract(start);
  require(reservation && reservation.mapped().bytes == bytes && !has_mappings(start, bytes), "V11",
          "what is freed is not one whole reservation with nothing mapped in it");
  unmap(reservation.mapped().base, reservation.mapped().span);
  --machine().counts.objects;
  return CUDA_SUCCESS;
}

CUresult create(CUmemGenericAllocationHandle* handle, size_t bytes,
                const CUmemAllocationProp* properties, unsigned long long flags) {
  const Call call("cuMemCreate", Call::Kind::allocates);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  require_device_properties(*properties);
  require(flags == 0 && bytes > 0 && is_granular(bytes), "V5", "a chunk is not whole granules");
  if (!machine().charge(properties->location.id, bytes)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *handle = ++memory().last_handle;
  memory().chunks.emplace(*handle, Chunk{bytes, properties->location.id});
  ++machine().counts.objects;
  ++machine().counts.device_allocations;
  return CUDA_SUCCESS;
}

Chunk& live_chunk(uint64_t handle) {
  const auto found = memory().chunks.find(handle);
  require(found != memory().chunks.end() && !found->second.released, "V10",
          "a chunk is used after its release");
  return found->second;
}

CUresult release(CUmemGenericAllocationHandle handle) {
  const Call call("cuMemRelease", Call::Kind::frees);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  live_chunk(handle).released = true;
  drop_if_unused(handle);
  return CUDA_SUCCESS;
}

CUresult map(CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags) {
  const Call call("cuMemMap", Call::Kind::allocates);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  Chunk& chunk = live_chunk(handle);
  const auto next = memory().reservations.upper_bound(start);
  const bool reserved = next != memory().reservations.begin() &&
                        start + bytes <= std::prev(next)->first + std::prev(next)->second.bytes;
  require(reserved && offset == 0 && flags == 0 && is_granular(start) && bytes == chunk.bytes &&
              !chunk.mapped && !has_mappings(start, bytes),
          "V6", "a mapping is not one whole chunk on vacant, reserved, aligned addresses");
  chunk.mapped = true;
  machine().regions.emplace(
      start, Region{Region::Kind::mapping, start, bytes, chunk.device, false, handle});
  set_access(start, bytes, true);
  poison(start, bytes);
  set_access(start, bytes, false);
  return CUDA_SUCCESS;
}

CUresult unmap_chunk(CUdeviceptr start, size_t bytes) {
  const Call call("cuMemUnmap", Call::Kind::frees);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  const auto node = machine().regions.extract(start);
  require(node && node.mapped().kind == Region::Kind::mapping && node.mapped().bytes == bytes, "V8",
          "what is unmapped is not exactly one mapping");
  machine().require_unused(node.mapped(), "V9");
  map_hidden(start, bytes);
  memory().chunks.at(node.mapped().chunk).mapped = false;
  drop_if_unused(node.mapped().chunk);
  return CUDA_SUCCESS;
}

CUresult grant_access(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* access,
                      size_t count) {
  const Call call("cuMemSetAccess", Call::Kind::allocates);
  if (const CUresult status = refusal_of(call)) {
    return status;
  }
  for (uintptr_t at = start; at != start + bytes;) {
    const auto found = machine().regions.find(at);
    require(found != machine().regions.end() && found->second.end() <= start + bytes, "V7",
            "access is granted to something other than whole mappings");
    found->second.accessible = count == 1 && access->location.id == found->second.device &&
                               access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    at = found->second.end();
  }
  return CUDA_SUCCESS;
}

const std::array virtual_memory_functions{
    DriverFunction("cuDeviceGetAttribute", get_attribute),
    DriverFunction("cuMemGetAllocationGranularity", get_granularity),
    DriverFunction("cuMemAddressReserve", reserve),
    DriverFunction("cuMemAddressFree", unreserve),
    DriverFunction("cuMemCreate", create),
    DriverFunction("cuMemRelease", release),
    DriverFunction("cuMemMap", map),
    DriverFunction("cuMemUnmap", unmap_chunk),
    DriverFunction("cuMemSetAccess", grant_access)};

}  // namespace
}  // namespace cudasim
