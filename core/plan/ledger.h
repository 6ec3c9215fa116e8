// What a dry run would hold of the session's device, and from which step to which.
#pragma once

#include <limits>
#include <vector>

#include "core/plan/stage.h"
#include "tare/plan.h"

namespace tare::internal {

/// It must outlive the tensors that it gives.
class Ledger {
 public:
  static constexpr int64_t never = std::numeric_limits<int64_t>::max();

  explicit Ledger(const Executable& executable) : executable_(executable) {}

  /// The step in hand. It counts those of nested graphs too.
  int64_t now() const { return now_; }
  /// Time never goes back. `node` is the one that runs at that step, or null.
  void advance_to(int64_t step, const Node* node = nullptr);

  /// The tensor with an owner, which stands for a block from the pool. That is held from the step
  /// `first` until its last copy goes. `node` may be null, and `value` is none for scratch.
  Tensor hold(const Tensor& tensor, const Node* node, ValueId value, int64_t first);
  /// The same for a stage's arena, from now on. Its buffers are listed in its place.
  Tensor hold_arena(const Stage& stage, const Tensor& arena);

  /// What a delegate's program takes during the step in hand, which counts as an arena.
  void hold_for_program(const Node& node, uint64_t bytes);

  /// Of the blocks that are taken before the step `end`.
  uint64_t peak_bytes(int64_t end, uint64_t alignment) const;
  /// Fills in the tensors, the peak and the largest arena.
  void describe(MemoryPlan& plan) const;

 private:
  struct Entry {
    Lifetime life;
    const Node* node;
    ValueId value;
    /// Set for a part of an arena.
    std::optional<uint64_t> offset;
    bool is_arena = false;
  };

  const Executable& executable_;
  std::vector<Entry> entries_;
  /// By step.
  std::vector<const Node*> nodes_;
  int64_t now_ = 0;
  uint64_t arena_bytes_ = 0;
  uint64_t lower_bound_bytes_ = 0;
};

}  // namespace tare::internal
