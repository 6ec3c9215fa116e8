// What the steps of a stage hold and how they can be cut, as one lowering finds it.
#pragma once

#include <unordered_map>

#include "core/plan/fit.h"
#include "core/plan/stage_builder.h"

namespace tare::internal {

/// One way to run a step on a part of its output.
struct Cut {
  /// Of the output.
  int axis;
  Reach reach;

  struct Operand {
    ValueId value;
    int axis;
    /// It has the rows of the output, and not those of the other inputs.
    bool is_residual = false;
  };
  /// Those that are cut, each once. There is at least one, and the first is no residual.
  std::vector<Operand> operands;
};

class StepLog {
 public:
  struct Entry {
    const Step* step;
    /// With neither, it takes nothing of the session's device, or holds nested steps.
    bool is_view = false;
    bool launches = false;
    bool is_in_place = false;
    uint64_t scratch_bytes = 0;
    uint64_t streamed_bytes = 0;
    std::vector<Cut> cuts;
  };

  StepLog(std::span<const Step> steps, const Fit& fit, Device device);

  /// Null for a step that is not one of its own, such as a nested one.
  Entry* find(const Step& step);
  void note_view(Entry& entry, Inputs inputs, const Tensor& output);
  void note_launch(Entry& entry, std::span<const AbstractTensor> inputs,
                   std::span<const AbstractTensor> outputs, std::span<const AbstractTensor> extras);

  std::span<const Entry> entries() const { return entries_; }
  /// A placeholder, for a value that a view or a launch reads or makes.
  const Tensor& tensor(ValueId id) const { return tensors_.at(id); }

 private:
  void note(ValueId id, const Tensor& tensor, Device device);
  void find_cuts(Entry& entry, ReachRule rule, Inputs inputs);
  bool add_operand(Cut& cut, const Cut::Operand& operand, const Node& node) const;

  const Fit& fit_;
  Device device_;
  std::span<const Step> steps_;
  std::vector<Entry> entries_;
  std::unordered_map<ValueId, Tensor> tensors_;
};

/// How a tensor lies in memory, as `outer` stretches that each have all the rows of an axis.
struct RowLayout {
  uint64_t row_bytes;
  uint64_t outer;

  RowLayout(const Tensor& tensor, int axis);
};

}  // namespace tare::internal
