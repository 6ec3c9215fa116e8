// Events, by which the host or a stream waits for a part of another stream's work.
#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

Event& live_event(cudaEvent_t event) {
  require(machine().events.contains(event), "S5", "the event is not alive");
  return machine().events.at(event);
}

Point recorded_point(cudaEvent_t event) {
  const std::optional<Point> point = live_event(event).point;
  if (!point) {
    violation("S3", "the event has never been recorded, so waiting for it protects nothing");
  }
  return *point;
}

}  // namespace
}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  const Call call("cudaEventCreateWithFlags", Call::Kind::allocates);
  require(flags == cudaEventDisableTiming, "P0", "only events with no timing are simulated");
  if (call.refusal() == cudaSuccess) {
    *event = unused_handle(machine().events);
    machine().events.emplace(*event, Event{current_device()});
    ++machine().counts.objects;
  }
  return noted(call.refusal());
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Call call("cudaEventDestroy", Call::Kind::frees);
  if (call.refusal() == cudaSuccess) {
    require(machine().events.erase(event) == 1, "S5", "the event is not alive");
    --machine().counts.objects;
  }
  return noted(call.refusal());
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Call call("cudaEventRecord");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  Queue& queue = machine().queue_of(stream);
  require(queue.device == live_event(event).device, "S7", "the stream is another device's");
  require(!queue.capture, "G5", "an event is recorded in a capture, which has only one stream");
  const cudaError_t status = machine().enqueue(queue, {[] {}});
  if (status == cudaSuccess) {
    live_event(event).point = queue.end();
  }
  return status;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Call call("cudaEventQuery");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  const Point point = recorded_point(event);
  return point.queue->finished >= point.count ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const Call call("cudaEventSynchronize");
  ++machine().counts.waits;
  if (call.refusal() != cudaErrorStreamCaptureUnsupported) {
    machine().drain(recorded_point(event));
  }
  return noted(call.refusal());
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  const Call call("cudaStreamWaitEvent");
  require(flags == cudaEventWaitDefault, "P0", "only plain waits are simulated");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  Queue& queue = machine().queue_of(stream);
  if (spoil_captures([&](const Queue& other) { return &other == &queue; })) {
    return noted(cudaErrorStreamCaptureIsolation);
  }
  return machine().enqueue(queue, {[] {}, {}, {recorded_point(event)}});
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
