#include "ops/cuda/stream.h"

#include <nvtx3/nvToolsExt.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/base/check.h"
#include "ops/cuda/graph.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {
namespace {

void check_callers_stream(cudaStream_t stream, int device) {
  const DeviceScope scope(device);
  TARE_CHECK_SUPPORTED(!is_caught_in_a_capture(stream),
                       "the run's stream is being captured; a run cannot be part of a CUDA graph, "
                       "since its memory goes back to the pool");
  int owner = 0;
  check(cudaStreamGetDevice(stream, &owner), "cudaStreamGetDevice");
  TARE_CHECK(owner == device, "the run's stream is on cuda:{}, and the session on cuda:{}", owner,
             device);
}

class EventMark final : public StreamMark {
 public:
  EventMark(int device, cudaStream_t stream)
      : device_(device), stream_(stream), event_(create_event(device)) {
    check(cudaEventRecord(event_.get(), stream_), "cudaEventRecord");
  }

  bool try_advance() noexcept override {
    const cudaError_t status = cudaEventRecord(event_.get(), stream_);
    ignore(status);
    return status == cudaSuccess;
  }

  bool is_passed() const noexcept override {
    cudaError_t status = cudaErrorNotReady;
    release_on(device_, [&] { status = cudaEventQuery(event_.get()); });
    return status == cudaSuccess;
  }

  void wait() const noexcept override {
    release_on(device_, [&] { ignore(cudaEventSynchronize(event_.get())); });
  }

 private:
  int device_;
  cudaStream_t stream_;
  Event event_;
};

template <size_t capacity>
__global__ void write_bytes(const __grid_constant__ std::array<uint8_t, capacity> bytes,
                            int64_t count, uint8_t* destination) {
  for (const int64_t index : grid_range(count)) {
    destination[index] = bytes[index];
  }
}

/// The bytes travel as the kernel's argument, which is copied during the launch.
template <size_t capacity>
void write_as_argument(CudaStream& stream, const void* source, uint64_t count, void* destination) {
  std::array<uint8_t, capacity> bytes{};
  std::memcpy(bytes.data(), source, count);
  launch_over(count, stream, write_bytes<capacity>, bytes, count,
              static_cast<uint8_t*>(destination));
}

/// All of `rows` is in whole words.
template <typename Word>
__global__ void copy_words(const char* source, RowCopy rows, char* destination, int64_t count) {
  const uint64_t words = rows.bytes / sizeof(Word);
  for (const int64_t index : grid_range(count)) {
    const uint64_t row = index / words;
    reinterpret_cast<Word*>(destination + row * rows.to.stride)[index % words] =
        reinterpret_cast<const Word*>(source + row * rows.from.stride)[index % words];
  }
}

__global__ void write_zero_or_one(const uint8_t* source, int64_t count, uint8_t* destination) {
  for (const int64_t index : grid_range(count)) {
    destination[index] = source[index] != 0 ? 1 : 0;
  }
}

}  // namespace

CudaStream::CudaStream(int device)
    : device_(device),
      blas_(device),
      own_(create_stream(device)),
      capturing_(create_stream(device)),
      default_stream_mark_(create_event(device)) {}

void CudaStream::enter(void* foreign) {
  if (foreign != nullptr) {
    check_callers_stream(static_cast<cudaStream_t>(foreign), device_);
  }
  scope_.emplace(device_);
  current_ = foreign != nullptr ? static_cast<cudaStream_t>(foreign) : own_.get();
  counts = {};
}

void CudaStream::follow(cudaStream_t leader, cudaStream_t follower, const Event& mark) {
  check(cudaEventRecord(mark.get(), leader), "cudaEventRecord");
  check(cudaStreamWaitEvent(follower, mark.get(), cudaEventWaitDefault), "cudaStreamWaitEvent");
}

void CudaStream::follow_default_stream() {
  // While a capture has it blocked, nobody can be filling inputs on it.
  if (!is_caught_in_a_capture(cudaStreamLegacy)) {
    follow(cudaStreamLegacy, current_, default_stream_mark_);
  }
}

uint64_t CudaStream::id() const {
  unsigned long long number = 0;
  check(cudaStreamGetId(current_, &number), "cudaStreamGetId");
  return number;
}

std::unique_ptr<StreamMark> CudaStream::create_mark() const {
  return std::make_unique<EventMark>(device_, current_);
}

void CudaStream::copy(const void* source, uint64_t bytes, void* destination, Direction direction) {
  constexpr std::array kinds{cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
                             cudaMemcpyDeviceToDevice};
  if (bytes > 0) {
    check(cudaMemcpyAsync(destination, source, bytes, kinds[static_cast<size_t>(direction)],
                          current_),
          "cudaMemcpyAsync");
    ++counts.submissions;
  }
  counts.uploaded_bytes += direction == Direction::upload ? bytes : 0;
  counts.downloaded_bytes += direction == Direction::download ? bytes : 0;
}

void CudaStream::upload_aside(const void* source, uint64_t bytes, void* destination) {
  if (!aside_) {
    aside_ = Aside{create_stream(device_), create_event(device_)};
  }
  follow(current_, aside_->stream.get(), aside_->mark);
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyHostToDevice, aside_->stream.get()),
        "cudaMemcpyAsync");
  aside_->has_work = true;
  ++counts.submissions;
  counts.uploaded_bytes += bytes;
}

void CudaStream::join_uploads() {
  if (aside_ && aside_->has_work) {
    follow(aside_->stream.get(), current_, aside_->mark);
    aside_->has_work = false;
  }
}

void CudaStream::write_small(const void* source, uint64_t bytes, void* destination) {
  for (uint64_t done = 0; done < bytes; done += small_bytes) {
    const uint64_t count = std::min(bytes - done, small_bytes);
    (count <= 64
         ? write_as_argument<64>
         : write_as_argument<small_bytes>)(*this, static_cast<const uint8_t*>(source) + done, count,
                                           static_cast<uint8_t*>(destination) + done);
  }
  counts.uploaded_bytes += bytes;
}

void CudaStream::copy_rows(const void* source, const RowCopy& rows, void* destination) {
  const char* from = static_cast<const char*>(source) + rows.from.offset;
  char* to = static_cast<char*>(destination) + rows.to.offset;
  const bool is_aligned = (reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) |
                           rows.bytes | rows.from.stride | rows.to.stride) %
                              sizeof(uint32_t) ==
                          0;
  const uint64_t count = rows.count * rows.bytes / (is_aligned ? sizeof(uint32_t) : 1);
  launch_over(count, *this, is_aligned ? copy_words<uint32_t> : copy_words<uint8_t>, from, rows, to,
              count);
}

void CudaStream::copy_booleans(const void* source, uint64_t count, void* destination) {
  launch_over(count, *this, write_zero_or_one, static_cast<const uint8_t*>(source), count,
              static_cast<uint8_t*>(destination));
}

bool CudaStream::is_page_locked(const void* host) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "cudaPointerGetAttributes");
  return attributes.type == cudaMemoryTypeHost;
}

void CudaStream::wait() {
  ++counts.waits;
  check(cudaStreamSynchronize(current_), "cudaStreamSynchronize");
}

void CudaStream::wait_for_own_work() const noexcept {
  release_on(device_, [&] { ignore(cudaStreamSynchronize(own_.get())); });
}

std::unique_ptr<LaunchGraph> CudaStream::capture(FunctionRef<void()> queue_work) {
  cudaStream_t running = std::exchange(current_, capturing_.get());
  const StreamCounts before = std::exchange(counts, {});
  const auto restore = [&] {
    current_ = running;
    return std::exchange(counts, before);
  };
  try {
    auto graph = std::make_unique<CudaGraph>(device_, current_, queue_work);
    graph->counts = restore();
    return graph;
  } catch (...) {
    restore();
    throw;
  }
}

void CudaStream::launch(const LaunchGraph& graph) {
  dynamic_cast<const CudaGraph&>(graph).launch(current_);
  ++counts.submissions;
  counts.launches += graph.counts.launches;
  counts.uploaded_bytes += graph.counts.uploaded_bytes;
}

void CudaStream::begin_range(const char* name) { nvtxRangePushA(name); }

void CudaStream::end_range() noexcept { nvtxRangePop(); }

}  // namespace tare::internal::cuda
