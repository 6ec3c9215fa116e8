// Takes a model through the passes, and finds the fastest way to keep its plan within a limit.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/memory/limit.h"
#include "core/passes/passes.h"
#include "core/plan/fitting.h"

namespace tare::internal {

struct ProgramOptions {
  SessionOptions session;
  /// Engines to take wherever they can serve, whatever their priority.
  std::vector<std::string> preferred_engines;
  /// False takes every tensor from the pool.
  bool uses_arenas = true;
  /// Refuses to load unless a run at the expected shapes can fit too.
  bool must_fit = false;
  /// Rounds a file's 16-bit values as a GPU would, on any device.
  bool keeps_halves = false;
};

class Planner {
 public:
  /// Checks and simplifies the model. The small constants that this makes come from `allocator`,
  /// and what planning needs for a moment from `transient`. Both default to the host's winner.
  Planner(Model model, const ProgramOptions& options, std::shared_ptr<Allocator> allocator = {},
          std::shared_ptr<Allocator> transient = {}, std::shared_ptr<ThreadPool> threads = {});

  const Model& model() const { return model_; }

  struct Choice {
    /// Specialised for the shapes.
    Model model;
    WeightList weights;
    MemoryPlan plan;
    Fit fit;
  };

  /// If nothing fits, the smallest, and its plan then has `least_fit_bytes`. Inputs may be left
  /// out, and shapes that the model cannot take count as left out.
  Choice choose(const ShapeMap& expected, std::optional<uint64_t> limit) const;

  /// For these two, such shapes are errors. `listing` is given the instructions as lines of text.
  MemoryPlan plan(const ShapeMap& shapes, std::optional<uint64_t> limit,
                  std::vector<std::string>* listing = nullptr) const;
  int64_t max_batch(const ShapeMap& shapes, int axis, uint64_t limit) const;

 private:
  struct Request {
    ShapeMap inputs;
    ExpectedShapes values;
    /// A run that would fail at these shapes gets a plan of the weights alone, and is no error.
    bool may_fail;
  };

  Request request_for(const ShapeMap& shapes, bool may_fail) const;
  /// What a try does before it looks for a Fit.
  struct Measures {
    LeanNodes lean;
    std::optional<WeightSizes> most;
  };
  using FindFit = FunctionRef<Fitted(const Fitting&)>;

  Choice fit(const Request& request, std::optional<uint64_t> limit) const;
  Choice with_lean_nodes(const Request& request, uint64_t limit, const Choice& fastest) const;
  Choice with_trades(const Request& request, uint64_t limit) const;
  /// The smallest that trades can make it.
  Choice most_frugal(const Request& request) const;
  uint64_t least_fit_bytes(const Request& request) const;
  Choice try_out(const Request& request, const Measures& measures) const;
  Choice try_out(const Request& request, const Measures& measures, FindFit find) const;

  Model model_;
  Device device_;
  /// May be null. It keeps what one try has compiled for the next.
  std::shared_ptr<const Delegate> delegate_;
  bool uses_graphs_;
  bool may_trade_;
  bool uses_arenas_;
  std::shared_ptr<ThreadPool> threads_;
  /// Of the constants that the passes made.
  AllocatorStatistics made_;
  PassOptions options_;
};

/// `count` is SessionOptions::threads.
std::shared_ptr<ThreadPool> start_threads(int count);

}  // namespace tare::internal
