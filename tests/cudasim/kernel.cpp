// Runs a grid. A block's threads go one after another, and a thread keeps a stack of its own only
// once it has to wait for others.
#include "tests/cudasim/kernel.h"

#include <sys/mman.h>

#include <array>
#include <deque>

#include "tests/cudasim/fiber.h"
#include "tests/cudasim/machine.h"

namespace cudasim {

RunningThread running;

namespace {

constexpr int warp_threads = 32;
constexpr size_t most_shared_bytes = size_t{48} << 10U;

struct Waiter {
  Fiber* fiber;
  uint3 thread;
};

/// One shuffle can be read while the next is being written, but never two.
struct Warp {
  std::vector<Waiter> waiting;
  std::array<std::array<uint64_t, warp_threads>, 2> values{};
  size_t round = 0;
};

class BlockRunner {
 public:
  void run(const ThreadLoop& loop, int threads) {
    threads_ = threads;
    int next = 0;
    const std::function<void()> task = [&] { loop(next); };
    while (next < threads || !ready_.empty()) {
      if (ready_.empty()) {
        current_ = idle_fiber();
        current_->start(task);
      } else {
        current_ = ready_.front().fiber;
        running.thread = ready_.front().thread;
        ready_.pop_front();
        current_->resume();
      }
      if (current_->is_idle()) {
        idle_.push_back(current_);
      }
    }
    require(idle_.size() == fibers_.size(), "L6",
            "some threads wait at a barrier or shuffle that others never reach");
  }

  void barrier() { wait_among(at_barrier_, threads_); }

  uint64_t exchange(uint64_t value, int source_lane) {
    const unsigned index = running.thread.x;
    Warp& warp = warps_[index / warp_threads];
    auto& values = warp.values[warp.round % 2];
    values[index % warp_threads] = value;
    warp.round += warp.waiting.size() + 1 == warp_threads ? 1 : 0;
    wait_among(warp.waiting, warp_threads);
    return values[source_lane];
  }

 private:
  /// The last to come releases all, in the order in which they came.
  void wait_among(std::vector<Waiter>& waiting, int expected) {
    Fiber* const self = current_;
    waiting.push_back({self, running.thread});
    if (std::ssize(waiting) == expected) {
      ready_.insert(ready_.end(), waiting.begin(), waiting.end());
      waiting.clear();
    }
    self->suspend();
  }

  Fiber* idle_fiber() {
    if (idle_.empty()) {
      return &fibers_.emplace_back();
    }
    Fiber* fiber = idle_.back();
    idle_.pop_back();
    return fiber;
  }

  int threads_ = 0;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  Fiber* current_ = nullptr;
  std::deque<Waiter> ready_;
  std::vector<Waiter> at_barrier_;
  std::array<Warp, 32> warps_;
};

BlockRunner& runner() {
  static auto* const instance = std::make_unique<BlockRunner>().release();  // As with machine().
  return *instance;
}

/// -1 when threads run forwards; else the last thread's number.
int reversed_from = -1;

void run_grid(const ThreadLoop& loop, dim3 grid, dim3 block, size_t shared_bytes) {
  constexpr size_t red_zone = 256;
  constexpr unsigned char garbage = 0xFF;
  const bool reversed = machine().settings.reversed;
  reversed_from = reversed ? static_cast<int>(block.x) - 1 : -1;
  std::vector<unsigned char> shared(shared_bytes + red_zone, garbage);
  for (unsigned turn = 0; turn < grid.x; ++turn) {
    running = {{}, {reversed ? grid.x - 1 - turn : turn, 0, 0}, block, grid, shared.data()};
    std::fill_n(shared.begin(), shared_bytes, garbage);
    runner().run(loop, static_cast<int>(block.x));
  }
  require(std::ranges::count(std::span(shared).last(red_zone), garbage) == red_zone, "L3",
          "a kernel wrote past its shared memory");
}

bool is_host_address(uintptr_t word) {
  constexpr uintptr_t page_bytes = 4096;
  unsigned char resident = 0;
  // Smaller numbers are sizes. AddressSanitizer maps its shadow there, and its heap far above.
  return word >= uintptr_t{1} << 45U && word < uintptr_t{1} << 48U &&
         mincore(to_pointer(word / page_bytes * page_bytes), 1, &resident) == 0;
}

}  // namespace

void begin_thread(int turn) { running.thread.x = reversed_from < 0 ? turn : reversed_from - turn; }

uint64_t exchange_in_warp(unsigned mask, uint64_t value, int source_lane) {
  require(mask == ~0U && source_lane >= 0 && source_lane < warp_threads, "L6",
          "a shuffle is not among all the lanes of a warp");
  return runner().exchange(value, source_lane);
}

void check_square(const void* corner, size_t row_bytes) {
  require((to_address(corner) - to_address(running.shared)) % 32 == 0 && row_bytes % 16 == 0, "L3",
          "a tensor core's square is misaligned in shared memory");
}

cudaError_t enqueue_kernel(ThreadLoop loop, dim3 grid, dim3 block, size_t shared_bytes,
                           cudaStream_t stream, std::span<const uintptr_t> argument_words) {
  const Call call("launch");
  Machine& state = machine();
  if (call.refusal() != cudaSuccess) {
    return noted(call.refusal());
  }
  if (grid.x == 0 || block.x == 0 || grid.x > 0x7FFFFFFFU || block.x > 1024 ||
      shared_bytes > most_shared_bytes) {
    return noted(cudaErrorInvalidValue);
  }
  require(block.x <= 256, "L5", "a block has more than 256 threads");
  require(grid.y * grid.z * block.y * block.z == 1, "P0",
          "only one-dimensional launches are simulated");
  Queue& queue = state.queue_of(stream);
  require(queue.device == current_device(), "S7",
          "a kernel is launched on another device's stream");

  Work work{[=, body = std::move(loop)] { run_grid(body, grid, block, shared_bytes); }};
  for (const uintptr_t word : argument_words) {
    if (const Region* region = state.region_at(word)) {
      require(region->kind == Region::Kind::pinned || region->device == queue.device, "S8",
              "a kernel is given another device's memory");
      require(region->accessible, "V7", "a kernel is given a mapping with no access granted");
      work.uses.push_back(word);
    } else {
      require(!is_host_address(word), "M3",
              "a kernel is given a pointer to neither device nor pinned memory");
    }
  }
  ++state.counts.launches;
  return state.enqueue(queue, std::move(work));
}

}  // namespace cudasim

void __syncthreads() {
  cudasim::runner().barrier();
}  // NOLINT(bugprone-reserved-identifier, cert-dcl*)
