// What a test can set in the simulated CUDA, and read back from it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace cudasim {

struct Settings {
  /// Each device's memory. TARE_SIM_DEVICES=2GiB,2GiB sets these at the start.
  std::vector<uint64_t> devices{uint64_t{16} << 30U};
  bool has_driver = true;
  bool has_virtual_memory = true;
  /// Otherwise cuBLAS finds no algorithm for a product with a bias.
  bool has_bias_epilogue = true;
  /// Otherwise cuDNN is too old to use.
  bool has_cudnn = true;
  uint64_t granularity = uint64_t{2} << 20U;
  /// The device memory that each cuBLAS handle takes.
  uint64_t handle_bytes = uint64_t{8} << 20U;
  /// Device `n` is nearest the NUMA node `first_numa_node + n`, unless that is -1.
  int first_numa_node = -1;
  /// Work runs when it is queued, and not as late as it may.
  bool eager = false;
  /// Blocks and their threads run from the last to the first.
  bool reversed = false;
};

/// Starts over as a new machine. Nothing may be allocated.
void restart(const Settings& settings = {});

/// Another process takes device memory until this much is free.
void leave_free(int device, uint64_t bytes);

/// After `skipped` more calls whose names are among `functions`, the next `count` of them fail:
/// those that allocate for lack of memory, and the others with an unknown error. No names mean any
/// call that does not free or destroy.
void fail_calls(std::vector<std::string> functions, int64_t skipped, int64_t count = 1);
/// Ends that, and says whether any call was failed.
bool stop_failing();

struct Counts {
  /// Alive now.
  uint64_t device_bytes = 0;
  uint64_t pinned_bytes = 0;
  /// Blocks, reservations, chunks, streams, events, graphs and handles that are alive now.
  int64_t objects = 0;
  int64_t graphs = 0;
  /// Since the restart.
  std::set<int> open_devices;
  int64_t device_allocations = 0;
  int64_t streams_created = 0;
  int64_t pageable_copies = 0;
  /// Of kernels and products, by the host. Those that it only captures count too.
  int64_t launches = 0;
  int64_t captures = 0;
  int64_t graph_launches = 0;
  /// Those of the launches that are cuDNN's.
  int64_t convolutions = 0;
  /// For an algorithm of cuBLAS, or a plan of cuDNN.
  int64_t searches = 0;
  int64_t waits = 0;
};

Counts counts();

}  // namespace cudasim
