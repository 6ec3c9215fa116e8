// Plans a run stage by stage, and remembers the latest plans. A stage is as many steps of the
// outermost graph as can be followed from the shapes at its start, before data decides another.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "core/plan/executable.h"
#include "core/run/execution_values.h"

namespace tare::internal {

/// A part of a stage's arena; of 0 bytes for what comes from the pool, or takes no memory.
struct Slot {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

struct StagePlan {
  /// What the plan took for granted about a value from before the stage.
  struct Premise {
    ValueId id = no_value;
    Shape shape;
    bool is_on_host = false;
    bool may_be_overwritten = false;
    /// Only for a small value that decides a shape, and is at hand.
    std::optional<std::string> elements;

    bool operator==(const Premise&) const = default;
  };

  std::vector<Premise> premises;
  size_t step_count = 0;
  uint64_t arena_bytes = 0;
  /// The arena, and the most that the stage takes from the pool at once.
  uint64_t peak_bytes = 0;
  /// For each step in turn: one for each output, and then one for scratch. Empty if the steps run
  /// unplanned.
  std::vector<Slot> slots;
};

/// Thread-safe.
class StagePlans {
 public:
  /// For each step that a stage has started at.
  static constexpr size_t most_remembered = 32;

  /// `host_memory` is for shape arithmetic.
  StagePlans(const Executable& executable, ThreadPool& threads, TensorFactory host_memory)
      : executable_(executable), threads_(threads), host_memory_(std::move(host_memory)) {}

  /// The plan of the stage that starts at that step. It has no steps if data decides that one.
  std::shared_ptr<const StagePlan> plan_from(size_t step, const ExecutionValues& values);

  size_t remembered_count() const;

 private:
  StagePlan::Premise premise_of(ValueId id, const ExecutionValues& values) const;
  StagePlan rehearse(size_t first_step, const ExecutionValues& values) const;

  const Executable& executable_;
  ThreadPool& threads_;
  TensorFactory host_memory_;
  mutable std::mutex mutex_;
  /// By first step, with the one last used in front.
  std::map<size_t, std::list<std::shared_ptr<const StagePlan>>> remembered_;
};

}  // namespace tare::internal
