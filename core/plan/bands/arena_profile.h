// How much of the arena the logged steps would hold with no bands.
#pragma once

#include "core/plan/bands/step_log.h"

namespace tare::internal {

/// Sizes are estimates, and so doubles. What outlasts the stage, or was there before it, has a
/// block of its own and counts as nothing.
class ArenaProfile {
 public:
  explicit ArenaProfile(const StepLog& log);

  double during(size_t step) const { return during_[step]; }
  /// What earlier steps have left for this one and those after it.
  double before(size_t step) const { return before_[step]; }
  /// What a value that the log has would take, if it were made whole.
  double bytes_of(ValueId id) const;
  bool is_read_from(ValueId id, size_t step) const {
    return !released_at_.contains(id) || released_at_.at(id) >= step;
  }

 private:
  /// The bytes of a launch's output, which views share.
  struct Block {
    double bytes;
    size_t made_at;
    /// It takes over an input's bytes, which count for that step.
    bool is_in_place;
    size_t released_at = 0;
  };

  const StepLog& log_;
  std::unordered_map<ValueId, size_t> released_at_;
  std::vector<Block> blocks_;
  std::unordered_map<ValueId, size_t> block_of_;
  std::vector<double> during_;
  std::vector<double> before_;
};

}  // namespace tare::internal
