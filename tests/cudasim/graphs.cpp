// Captures of a stream's work, what they forbid, and the graphs that they give.
#include <algorithm>
#include <array>
#include <utility>

#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

struct Graph {
  int device;
  std::vector<Work> work;
  /// The end of its last launch.
  std::optional<Point> last;
};

/// Graphs and executable graphs, which differ only in the type of their handles.
template <typename Handle>
std::map<Handle, Graph>& graphs() {
  static auto* const all = std::make_unique<std::map<Handle, Graph>>().release();  // As machine().
  return *all;
}

template <typename Handle>
Handle add_graph(Graph graph) {
  const Handle handle = unused_handle(graphs<Handle>());
  graphs<Handle>().emplace(handle, std::move(graph));
  ++machine().counts.objects;
  ++machine().counts.graphs;
  return handle;
}

template <typename Handle>
Graph& live_graph(Handle handle) {
  require(graphs<Handle>().contains(handle), "G7", "the graph is not alive");
  return graphs<Handle>().at(handle);
}

template <typename Handle>
cudaError_t destroy_graph(std::string_view function, Handle handle) {
  const Call call(function, Call::Kind::frees);
  if (call.refusal() == cudaSuccess) {
    live_graph(handle);
    graphs<Handle>().erase(handle);  // What has been launched goes on.
    --machine().counts.objects;
    --machine().counts.graphs;
  }
  return noted(call.refusal());
}

cudaStreamCaptureMode& thread_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

bool is_own(const Capture& capture) { return capture.thread == std::this_thread::get_id(); }

void require_memory_alive(const Work& work) {
  for (const uintptr_t address : work.uses) {
    const Region* region = machine().region_at(address);
    require(address == 0 || (region != nullptr && region->accessible), "G7",
            "a graph is launched after memory that it uses has been given back");
  }
}

}  // namespace

bool spoil_captures(const std::function<bool(const Queue&)>& is_hit) {
  bool has_hit = false;
  for (Queue& queue : machine().queues) {
    if (queue.capture && is_hit(queue)) {
      queue.capture->is_spoiled = true;
      has_hit = true;
    }
  }
  return has_hit;
}

bool is_forbidden_by_a_capture(std::string_view function) {
  constexpr std::array unsafe{"cudaMalloc",           "cudaFree",       "cudaHostAlloc",
                              "cudaFreeHost",         "cuMemCreate",    "cuMemMap",
                              "cuMemUnmap",           "cuMemRelease",   "cuMemSetAccess",
                              "cublasLtCreate",       "cudaEventQuery", "cudaEventSynchronize",
                              "cudaStreamSynchronize"};
  if (thread_mode() == cudaStreamCaptureModeRelaxed || std::ranges::count(unsafe, function) == 0) {
    return false;
  }
  return spoil_captures([](const Queue& queue) {
    const cudaStreamCaptureMode mode = queue.capture->mode;
    return is_own(*queue.capture) ? mode != cudaStreamCaptureModeRelaxed
                                  : mode == cudaStreamCaptureModeGlobal &&
                                        thread_mode() == cudaStreamCaptureModeGlobal;
  });
}

}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  const Call call("cudaThreadExchangeStreamCaptureMode", Call::Kind::frees);
  if (call.refusal() == cudaSuccess) {
    std::swap(*mode, thread_mode());
  }
  return noted(call.refusal());
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const Call call("cudaStreamIsCapturing");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  const Queue& queue = machine().queue_of(stream);
  if (std::ranges::any_of(machine().queues, [&](const Queue& other) {
        return other.capture && blocks_on(queue, other);
      })) {
    return noted(cudaErrorStreamCaptureImplicit);
  }
  *status = cudaStreamCaptureStatusNone;
  if (queue.capture) {
    *status = queue.capture->is_spoiled ? cudaStreamCaptureStatusInvalidated
                                        : cudaStreamCaptureStatusActive;
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Call call("cudaStreamBeginCapture");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  Queue& queue = machine().queue_of(stream);
  if (queue.kind == Queue::Kind::legacy || queue.capture) {
    return noted(queue.capture ? cudaErrorIllegalState : cudaErrorStreamCaptureUnsupported);
  }
  queue.capture = Capture{mode, std::this_thread::get_id()};
  ++machine().counts.captures;
  return cudaSuccess;
}

// Even one that fails ends the capture.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Call call("cudaStreamEndCapture");
  Queue& queue = machine().queue_of(stream);
  *graph = nullptr;
  std::optional<Capture> capture = std::exchange(queue.capture, std::nullopt);
  if (!capture) {
    return noted(cudaErrorIllegalState);
  }
  if (!is_own(*capture) && capture->mode != cudaStreamCaptureModeRelaxed) {
    return noted(cudaErrorStreamCaptureWrongThread);
  }
  if (capture->is_spoiled || call.refusal() != cudaSuccess) {
    return noted(capture->is_spoiled ? cudaErrorStreamCaptureInvalidated : call.refusal());
  }
  *graph = add_graph<cudaGraph_t>({queue.device, std::move(capture->work)});
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  const Call call("cudaGraphInstantiate", Call::Kind::allocates);
  require(flags == 0, "P0", "only plain graphs are simulated");
  if (call.refusal() == cudaSuccess) {
    *executable = add_graph<cudaGraphExec_t>(live_graph(graph));
  }
  return noted(call.refusal());
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Call call("cudaGraphLaunch");
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  Graph& graph = live_graph(executable);
  Queue& queue = machine().queue_of(stream);
  require(queue.device == graph.device, "S7", "the stream is another device's");
  require(!queue.capture, "P0", "a graph inside a graph is not simulated");
  Work start{[] {}};
  if (graph.last) {
    start.after.push_back(*graph.last);
  }
  if (const cudaError_t status = machine().enqueue(queue, start); status != cudaSuccess) {
    return status;
  }
  for (const Work& work : graph.work) {
    require_memory_alive(work);
    machine().enqueue(queue, work);
  }
  graph.last = queue.end();
  ++machine().counts.graph_launches;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy_graph("cudaGraphDestroy", graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return destroy_graph("cudaGraphExecDestroy", executable);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
