// A loaded model: what a Session holds, with the options and views that only tools need.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/plan/planner.h"
#include "core/run/cache_memory.h"
#include "core/run/draws.h"
#include "core/run/graph_cache.h"
#include "core/run/observer.h"
#include "core/run/session_memory.h"
#include "core/run/stage_cache.h"
#include "core/run/turns.h"
#include "core/weights/shared_weights.h"
#include "core/weights/weight_file.h"
#include "tare/session.h"

namespace tare::internal {

/// What a tool may watch or fix of a run. Any may be left out.
struct RunProbes {
  /// With one, the host waits for the device after every step.
  Observer* observer = nullptr;
  StreamCounts* counts = nullptr;
  /// The run draws the random numbers of the session's run of this number, and is not counted.
  std::optional<uint64_t> run_number;
};

class Program {
 public:
  Program(Model model, const ProgramOptions& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// After the passes. Its constants have been loaded and are no longer in it.
  const Model& model() const { return executable_->model; }
  const Executable& executable() const { return *executable_; }
  Device device() const { return device_; }
  std::optional<uint64_t> seed() const { return seed_; }
  const SessionMemory& memory() const { return memory_; }
  int thread_count() const { return threads_->size(); }
  /// The nodes that run on the CPU because the device has no kernel for them.
  std::vector<std::string> cpu_fallbacks() const;

  /// Those that gave up speed to fit.
  const std::vector<std::string>& lean_nodes() const { return lean_nodes_; }
  StageCache::Statistics stage_statistics() const { return stages_->statistics(); }
  /// Why some launches are not replayed as a graph; empty if none has failed.
  std::string graph_failure() const { return graphs_ ? graphs_->last_failure() : ""; }

  MemoryPlan plan(const ShapeMap& shapes) const;
  int64_t max_batch(const ShapeMap& shapes) const;

  /// Gives back all that can be made again.
  void trim() const;

  /// The outputs in the model's order.
  std::vector<Tensor> run(const TensorMap& inputs, const RunOptions& options = {},
                          const RunProbes& probes = {}) const;

 private:
  Planner::Choice choose(Model model, ProgramOptions options) const;
  void load(Planner::Choice choice, const SessionOptions& options);
  MemoryPlan plan_with(const Fit& fit, const ShapeMap& shapes, bool counts_loading = false) const;
  Fitting fitting_for(const ShapeMap& shapes) const;
  std::vector<Tensor> perform(const TensorMap& inputs, const RunOptions& options,
                              const RunProbes& probes, const Stopper& stopper, Draws draws,
                              const CacheMemory& caches) const;
  std::vector<Tensor> arrange_inputs(const TensorMap& inputs) const;
  TensorFactory output_memory(const RunOptions& options, const DeviceQueue* queue) const;
  void deliver(std::vector<Tensor>& results, const RunOptions& options, const TensorFactory& memory,
               DeviceQueue* queue) const;

  // These are in shortage.cpp.
  /// How far a run has gone in getting over a lack of memory.
  struct Remedies {
    uint64_t refusals_with_slack = 0;
    uint64_t used_bytes = 0;
    bool has_tried_exact_blocks = false;
    int refits = 0;
  };
  Turns::Share share_of(const TensorMap& inputs) const;
  /// Whether the run is to start again.
  bool relieve_shortage(const TensorMap& inputs, Turns::Turn& turn, const Stopper& stopper,
                        Remedies& tried) const;
  /// Throws the error that says what would fit, if these inputs never could.
  void explain_shortage(const TensorMap& inputs) const;
  bool refit(const TensorMap& inputs, bool streams_all) const;
  bool wait_for_outputs(uint64_t used_bytes, const Stopper& stopper) const;

  Device device_;
  bool may_trade_;
  bool allows_rounding_;
  std::optional<std::chrono::duration<double>> timeout_;
  std::optional<uint64_t> seed_;
  mutable std::atomic<uint64_t> run_count_ = 0;
  /// Before all that holds tensors, so that it can trim after they have been freed.
  SessionMemory memory_;
  std::shared_ptr<ThreadPool> threads_;
  std::vector<std::string> lean_nodes_;
  OfferSweeper sweeper_;
  std::unique_ptr<WeightFile> weight_file_;
  std::unique_ptr<Executable> executable_;
  /// It changes, with the executable's weights, only in a turn alone and under `refitting_`.
  mutable Fit fit_;
  mutable RecursiveMutex refitting_;
  mutable std::atomic<bool> trades_ = false;
  mutable Turns turns_;
  /// Runs are planned for their turns only once one has lacked memory beside another.
  mutable std::atomic<bool> is_crowded_ = false;
  /// By the inputs' shapes.
  mutable std::map<std::string, Turns::Share> shares_;
  bool uses_arenas_;
  std::unique_ptr<StageCache> stages_;
  /// Null on the CPU, and if they are turned off.
  std::unique_ptr<GraphCache> graphs_;
  /// Last, so that work left on a caller's stream is done before the weights are freed.
  std::shared_ptr<void> wait_on_close_;
};

}  // namespace tare::internal
