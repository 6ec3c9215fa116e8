// Replays the allocations of one Mask R-CNN run, touching each page of each block, on the warm pool
// and on two mallocs. The trace is the full-size model's if that has been exported.
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <cstdlib>

#include "core/base/arithmetic.h"
#include "core/memory/heap_pool.h"
#include "core/memory/tracking.h"
#include "tests/support/bundled_model.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

struct Trace {
  std::string model;
  std::vector<RecordingAllocator::Event> events;
  size_t blocks = 0;
  uint64_t peak_bytes = 0;
};

Trace record_trace() {
  const std::filesystem::path full_size = models_folder() / "exported/mask_rcnn";
  const std::filesystem::path model = exists(full_size) ? full_size : bundled_model();
  const TensorMap inputs = recorded_tensors(model, 0, "input");
  const auto recorder = std::make_shared<RecordingAllocator>();
  const Registration registration = register_instance("recorder", recorder);
  const Session session(model);
  recorder->events.clear();
  session.run(inputs);

  Trace trace{model.filename(), recorder->events};
  uint64_t used = 0;
  for (const auto& [allocates, block, request] : trace.events) {
    used = allocates ? used + request.bytes : used - request.bytes;
    trace.peak_bytes = std::max(trace.peak_bytes, used);
    trace.blocks = std::max(trace.blocks, block + 1);
  }
  return trace;
}

const Trace& trace() {
  static const Trace recorded = record_trace();
  return recorded;
}

void replay(benchmark::State& state, const auto& allocate, const auto& deallocate) {
  constexpr uint64_t page_bytes = 4096;
  std::vector<char*> blocks(trace().blocks);
  const auto once = [&] {
    for (const auto& [allocates, block, request] : trace().events) {
      if (!allocates) {
        deallocate(blocks[block], request);
        continue;
      }
      blocks[block] = static_cast<char*>(allocate(request));
      for (uint64_t offset = 0; offset < request.bytes; offset += page_bytes) {
        blocks[block][offset] = 1;
      }
      benchmark::ClobberMemory();
    }
  };
  once();
  for ([[maybe_unused]] auto iteration : state) {
    once();
  }
  state.SetLabel(trace().model);
}

void replay_on_pool(benchmark::State& state) {
  HeapPool pool(std::make_shared<Tracking>(std::make_shared<SystemAllocator>(), "system"));
  replay(
      state, [&](const AllocationRequest& request) { return pool.allocate(request); },
      [&](void* block, const AllocationRequest& request) { pool.deallocate(block, request); });
  state.counters["held / live peak"] =
      static_cast<double>(pool.statistics().peak_bytes) / static_cast<double>(trace().peak_bytes);
}

void replay_on_glibc(benchmark::State& state) {
  replay(
      state,
      [](const AllocationRequest& request) {
        return std::aligned_alloc(request.alignment, round_up(request.bytes, request.alignment));
      },
      [](void* block, const AllocationRequest&) { std::free(block); });
}

void replay_on_mimalloc(benchmark::State& state) {
  // Loaded by hand, because linking to it would replace malloc for the other two as well.
  void* library = dlopen("libmimalloc.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    state.SkipWithError("mimalloc is not installed");
    return;
  }
  const auto allocate =
      reinterpret_cast<void* (*)(size_t, size_t)>(dlsym(library, "mi_malloc_aligned"));
  const auto deallocate = reinterpret_cast<void (*)(void*)>(dlsym(library, "mi_free"));
  replay(
      state,
      [&](const AllocationRequest& request) { return allocate(request.bytes, request.alignment); },
      [&](void* block, const AllocationRequest&) { deallocate(block); });
}

BENCHMARK(replay_on_pool)->Unit(benchmark::kMillisecond);
BENCHMARK(replay_on_glibc)->Unit(benchmark::kMillisecond);
BENCHMARK(replay_on_mimalloc)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tare::internal
