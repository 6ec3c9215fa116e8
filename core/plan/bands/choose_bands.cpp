// The cheapest way through the first n steps ends with a step by itself, or with a stretch.
#include "core/plan/bands/choose_bands.h"

#include <algorithm>

#include "core/plan/bands/stretch.h"

namespace tare::internal {
namespace {

/// These keep the search short. Most steps of an export are shape arithmetic.
constexpr size_t most_steps_of_a_stretch = 256;
constexpr size_t most_cut_steps = 48;
/// A smaller arena is not worth any band.
constexpr uint64_t least_aim = 65536;

/// The end of the cheapest way to some step.
struct Way {
  Cost cost;
  size_t first = 0;
  /// The last step's; null if that runs by itself.
  const Cut* cut = nullptr;
  int64_t band_count = 0;
};

class BandChooser {
 public:
  BandChooser(const StepLog& log, uint64_t aim)
      : log_(log),
        profile_(log),
        aim_(static_cast<double>(std::max(aim, least_aim))),
        ways_{{{aim_}}} {}

  std::vector<Bands> choose() && {
    for (size_t end = 1; end <= log_.entries().size(); ++end) {
      const double held = profile_.during(end - 1);
      past_the_aim_ = held > aim_ ? end : past_the_aim_;
      ways_.push_back({followed_by(end - 1, {held}), end - 1});
      for (const Cut& cut : log_.entries()[end - 1].cuts) {
        try_stretches(end, cut);
      }
    }
    std::vector<Bands> chosen;
    for (size_t end = ways_.size() - 1; end > 0; end = ways_[end].first) {
      if (const Way& way = ways_[end]; way.cut != nullptr) {
        Stretch stretch(log_, profile_, end, *way.cut);
        while (stretch.first() > way.first) {
          stretch.grow();
        }
        chosen.push_back(stretch.as_bands(way.band_count));
      }
    }
    std::ranges::reverse(chosen);
    return chosen;
  }

 private:
  Cost followed_by(size_t step, const Cost& cost) const {
    const Cost& earlier = ways_[step].cost;
    return {std::max(earlier.peak_bytes, cost.peak_bytes), earlier.work + cost.work};
  }

  void try_stretches(size_t end, const Cut& cut) {
    const size_t earliest = end - std::min(end, most_steps_of_a_stretch);
    Stretch stretch(log_, profile_, end, cut);
    for (size_t cuts = 0;
         stretch.first() > earliest && past_the_aim_ > earliest && cuts < most_cut_steps;) {
      const bool is_cut = stretch.grow();
      cuts += is_cut ? 1 : 0;
      const auto estimate =
          is_cut && stretch.first() < past_the_aim_ ? stretch.estimate(aim_) : std::nullopt;
      if (estimate && followed_by(stretch.first(), estimate->cost) < ways_[end].cost) {
        ways_[end] = {followed_by(stretch.first(), estimate->cost), stretch.first(), &cut,
                      estimate->band_count};
      }
    }
  }

  const StepLog& log_;
  ArenaProfile profile_;
  double aim_;
  /// By the number of steps.
  std::vector<Way> ways_;
  /// One past the last step so far that holds too much.
  size_t past_the_aim_ = 0;
};

}  // namespace

std::vector<Bands> choose_bands(const StepLog& log, uint64_t aim) {
  return BandChooser(log, aim).choose();
}

}  // namespace tare::internal
