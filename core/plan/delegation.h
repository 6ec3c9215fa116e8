// Gathers a stage's steps into programs for a delegate. A program stays open while steps on the
// host go by, and is launched only when one of them reads its results, or the stage ends.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "core/op/delegate.h"
#include "core/plan/abstract_values.h"

namespace tare::internal {

class Delegation {
 public:
  /// With `is_watched`, an observer is shown each program as its last node.
  Delegation(const Executable& executable, AbstractValues& values, StageBuilder& builder,
             bool is_watched)
      : executable_(executable), values_(values), builder_(builder), is_watched_(is_watched) {}

  bool is_active() const { return executable_.delegate != nullptr; }
  bool takes(const Step& step) const { return is_active() && step.operation.is_on_device(); }
  /// Whether the open program makes the value, which then has a shape and lies nowhere.
  bool makes(ValueId id) const { return made_.contains(id); }

  void add(const Step& step, const KernelShapes& shapes);
  /// For a source that the open program makes.
  void add_view(ValueId id, ValueId source, const Tensor& like);

  /// Launches the open program, if there is one. Its results are the values that are still alive.
  void close();
  /// The same, if a step on the host needs any of them.
  void close_before(const Step& step);

 private:
  void add_input(ValueId id);
  void define(ValueId id, const Tensor& like);

  const Executable& executable_;
  AbstractValues& values_;
  StageBuilder& builder_;
  bool is_watched_;

  /// Of the open program.
  std::unique_ptr<ProgramWriter> writer_;
  const Step* last_ = nullptr;
  std::vector<AbstractTensor> arguments_;
  std::set<ValueId> given_;
  std::set<ValueId> made_;
};

}  // namespace tare::internal
