// Streams and copies. Work runs only when a wait requires it, unless the settings say "eager".
#include <cstring>

#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

/// Opens or closes one device's memory, with neighbours in one call.
void expose(int device, bool open) {
  uintptr_t start = 0;
  uintptr_t end = 0;
  for (const auto& [address, region] : machine().regions) {
    if (region.kind == Region::Kind::pinned || region.device != device || !region.accessible) {
      continue;
    }
    if (address != end) {
      set_access(start, end - start, open);
      start = address;
    }
    end = region.end();
  }
  set_access(start, end - start, open);
}

}  // namespace

Queue& Machine::queue_of(cudaStream_t stream) {
  require(stream != nullptr, "S2", "the default stream is used");
  const auto found = streams.find(stream);
  require(found != streams.end() && !found->second->destroyed, "S5", "the stream is not alive");
  return *found->second;
}

void Machine::enqueue(Queue& queue, Work work) {
  queue.work.push_back(std::move(work));
  if (settings.eager) {
    drain(queue);
  }
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it works on the one machine.
void Machine::drain(Queue& queue) {
  if (queue.work.empty()) {
    return;
  }
  expose(queue.device, true);
  while (!queue.work.empty()) {
    const Work work = std::move(queue.work.front());
    queue.work.pop_front();
    work.run();
  }
  expose(queue.device, false);
}

void Machine::drain_device(int device) {
  for (const auto& [handle, queue] : streams) {
    if (queue->device == device) {
      drain(*queue);
    }
  }
}

}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const Call call("cudaStreamCreateWithFlags", Call::Kind::allocates);
  require(flags == cudaStreamNonBlocking, "S2", "a stream blocks on the default stream");
  if (call.refusal() == cudaSuccess) {
    auto queue = std::make_unique<Queue>(Queue{current_device()});
    *stream = reinterpret_cast<cudaStream_t>(queue.get());
    machine().streams.emplace(*stream, std::move(queue));
    ++machine().counts.objects;
    ++machine().counts.streams_created;
  }
  return noted(call.refusal());
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Call call("cudaStreamDestroy", Call::Kind::frees);
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  machine().queue_of(stream).destroyed = true;  // Its work stays queued.
  --machine().counts.objects;
  return cudaSuccess;
}

// A wait that fails has still seen the work out, as when the work itself was at fault.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call call("cudaStreamSynchronize");
  ++machine().counts.waits;
  machine().drain(machine().queue_of(stream));
  return noted(call.refusal());
}

cudaError_t cudaDeviceSynchronize() {
  const Call call("cudaDeviceSynchronize");
  ++machine().counts.waits;
  machine().drain_device(current_device());
  return noted(call.refusal());
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const Call call("cudaMemcpyAsync");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  Machine& state = machine();
  Queue& queue = state.queue_of(stream);
  const auto check_side = [&](const void* side, bool on_device) {
    const bool is_pageable = state.region_at(to_address(side)) == nullptr;
    require(on_device ? state.is_on_device(side, bytes, queue.device)
                      : is_pageable || state.is_pinned(side, bytes),
            "C1", "a copy's range is not wholly where its direction says");
    state.counts.pageable_copies += is_pageable ? 1 : 0;
  };
  check_side(source, kind != cudaMemcpyHostToDevice);
  check_side(destination, kind != cudaMemcpyDeviceToHost);
  const uintptr_t from = to_address(source);
  const uintptr_t to = to_address(destination);
  require(from + bytes <= to || to + bytes <= from, "C1", "a copy's ranges overlap");
  state.enqueue(queue, {[=] { std::memcpy(destination, source, bytes); }, {from, to}});
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
