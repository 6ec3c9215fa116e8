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

Queue& new_queue(Queue::Kind kind) {
  static uint64_t last_id = 0;
  return machine().queues.emplace_back(Queue{++last_id, current_device(), kind});
}

uint64_t thread_number() {
  static uint64_t last = 0;
  thread_local const uint64_t own = ++last;
  return own;
}

Queue& default_queue(Queue::Kind kind) {
  Queue*& queue =
      machine()
          .default_streams[{current_device(), kind == Queue::Kind::legacy ? 0 : thread_number()}];
  if (queue == nullptr) {
    queue = &new_queue(kind);
  }
  return *queue;
}

/// The legacy stream and the threads' default streams wait for each other.
void add_implicit_waits(const Queue& queue, Work& work) {
  for (const auto& [owner, other] : machine().default_streams) {
    if (queue.kind != Queue::Kind::non_blocking && other->kind != queue.kind &&
        other->device == queue.device) {
      work.after.push_back(other->end());
    }
  }
}

}  // namespace

Queue& Machine::queue_of(cudaStream_t stream) {
  require(stream != nullptr, "S2", "the null stream is used");
  if (stream == cudaStreamLegacy || stream == cudaStreamPerThread) {
    return default_queue(stream == cudaStreamLegacy ? Queue::Kind::legacy
                                                    : Queue::Kind::per_thread);
  }
  require(streams.contains(stream), "S5", "the stream is not alive");
  return *streams.at(stream);
}

cudaError_t Machine::enqueue(Queue& queue, Work work) {
  if (queue.capture) {
    queue.capture->work.push_back(std::move(work));
    return noted(queue.capture->is_spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess);
  }
  if (spoil_captures([&](const Queue& other) { return blocks_on(queue, other); })) {
    return noted(cudaErrorStreamCaptureImplicit);
  }
  add_implicit_waits(queue, work);
  queue.work.push_back(std::move(work));
  ++queue.queued;
  if (settings.eager) {
    drain(queue.end());
  }
  return cudaSuccess;
}

void Machine::drain(Point until) {
  Queue& queue = *until.queue;
  bool is_exposed = false;
  for (; queue.finished < until.count; ++queue.finished) {
    const Work work = std::move(queue.work.front());
    queue.work.pop_front();
    for (const Point& earlier : work.after) {
      drain(earlier);
    }
    if (!is_exposed || !work.after.empty()) {
      expose(queue.device, true);
      is_exposed = true;
    }
    work.run();
  }
  if (is_exposed) {
    expose(queue.device, false);
  }
}

cudaError_t Machine::drain_device(int device) {
  if (spoil_captures([&](const Queue& queue) { return queue.device == device; })) {
    return cudaErrorStreamCaptureUnsupported;
  }
  for (Queue& queue : queues) {
    if (queue.device == device) {
      drain(queue.end());
    }
  }
  return cudaSuccess;
}

}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const Call call("cudaStreamCreateWithFlags", Call::Kind::allocates);
  require(flags == cudaStreamNonBlocking, "S2", "a stream blocks on the default stream");
  if (call.refusal() == cudaSuccess) {
    *stream = unused_handle(machine().streams);
    machine().streams.emplace(*stream, &new_queue(Queue::Kind::non_blocking));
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
  require(machine().streams.erase(stream) == 1, "S5", "the stream is not alive");
  --machine().counts.objects;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  const Call call("cudaStreamGetId");
  if (call.refusal() == cudaSuccess) {
    *id = machine().queue_of(stream).id;
  }
  return noted(call.refusal());
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  const Call call("cudaStreamGetDevice");
  if (call.refusal() == cudaSuccess) {
    *device = machine().queue_of(stream).device;
  }
  return noted(call.refusal());
}

// A wait that fails has still seen the work out, as when the work itself was at fault.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call call("cudaStreamSynchronize");
  ++machine().counts.waits;
  Queue& queue = machine().queue_of(stream);
  if (call.refusal() == cudaErrorStreamCaptureUnsupported ||
      spoil_captures([&](const Queue& other) { return &other == &queue; })) {
    return noted(cudaErrorStreamCaptureUnsupported);
  }
  // As work of its own, so that it also waits for the streams that this one blocks on.
  const cudaError_t status = machine().enqueue(queue, {[] {}});
  machine().drain(queue.end());
  return noted(status != cudaSuccess ? status : call.refusal());
}

cudaError_t cudaDeviceSynchronize() {
  const Call call("cudaDeviceSynchronize");
  ++machine().counts.waits;
  const cudaError_t status = machine().drain_device(current_device());
  return noted(status != cudaSuccess ? status : call.refusal());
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
    require(!is_pageable || !queue.capture, "G7", "a copy of pageable memory is captured");
    state.counts.pageable_copies += is_pageable ? 1 : 0;
  };
  check_side(source, kind != cudaMemcpyHostToDevice);
  check_side(destination, kind != cudaMemcpyDeviceToHost);
  const uintptr_t from = to_address(source);
  const uintptr_t to = to_address(destination);
  require(from + bytes <= to || to + bytes <= from, "C1", "a copy's ranges overlap");
  return state.enqueue(queue, {[=] { std::memcpy(destination, source, bytes); }, {from, to}});
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
