// A candidate for bands, which grows backwards from its last step, and what it would cost.
#pragma once

#include <compare>

#include "core/plan/bands/arena_profile.h"
#include "core/plan/bands/choose_bands.h"

namespace tare::internal {

/// The lower peak wins, and then the less work.
struct Cost {
  double peak_bytes = 0;
  /// Beyond that of a run with no bands, in bytes that could be copied in the same time.
  double work = 0;

  auto operator<=>(const Cost&) const = default;
};

/// A step is cut the way that its readers want. If they disagree, or it cannot be, it runs whole.
class Stretch {
 public:
  /// The step before `end` is its last, and has `cut`.
  Stretch(const StepLog& log, const ArenaProfile& profile, size_t end, const Cut& cut);

  size_t first() const { return end_ - members_.size(); }
  /// Takes in the step before its first, and says whether that is cut.
  bool grow();

  struct Estimate {
    Cost cost;
    int64_t band_count;
  };
  /// With the fewest bands that keep to `aim` bytes, or else the most. Empty if two are too many.
  std::optional<Estimate> estimate(double aim) const;
  Bands as_bands(int64_t count) const;

 private:
  /// From one step to another, a band's share of so many bytes, and `margin` of them for overlap.
  struct Holding {
    size_t first;
    size_t last;
    double bytes;
    double margin;
  };
  /// What the steps so far want of a value.
  struct Demand {
    int axis;
    double margin = 0;
    size_t last_reader = 0;
    /// Bands that are copied out of it, unless its maker gives just those rows.
    std::vector<Holding> copies;
  };
  /// A step holds `steady` bytes, and a band's share of `shared`.
  struct Load {
    double steady = 0;
    double shared = 0;
  };

  const Cut* cut_for(const StepLog::Entry& entry) const;
  void add_whole(const StepLog::Entry& entry);
  void add_cut(const StepLog::Entry& entry, const Cut& cut);
  Demand& demand(ValueId id, int axis);
  void hold(const Holding& holding, double sign = 1);

  const StepLog& log_;
  const ArenaProfile& profile_;
  size_t end_;
  /// These two go from the last step backwards.
  std::vector<Bands::Member> members_;
  std::vector<Load> loads_;
  std::unordered_map<ValueId, Demand> demands_;
  /// Of the values that it makes whole.
  double whole_bytes_ = 0;
  /// Of any kept value.
  std::optional<int64_t> fewest_rows_;
  double widest_margin_ = 0;
  double work_once_ = 0;
  double work_for_a_band_ = 0;
};

}  // namespace tare::internal
