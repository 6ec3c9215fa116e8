#include "core/plan/fitting.h"

#include <algorithm>

#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

/// Where it costs little, some room is left for the small outputs that a caller keeps.
uint64_t with_room_to_spare(uint64_t limit) { return limit - std::min(limit / 64, mebibyte); }

}  // namespace

Fitting::Fitting(const Executable& executable, PlanWith plan, ValueSet streamed)
    : executable_(executable), plan_(std::move(plan)), streamed_(std::move(streamed)) {
  for (const ListedWeight& weight : executable.weights.weights) {
    if (weight.may_be_streamed && !streamed_.contains(weight.id)) {
      candidates_.push_back(&weight);
    }
  }
  std::ranges::sort(candidates_, std::greater(), [](const ListedWeight* weight) {
    return std::pair(weight->bytes, weight->id);
  });
}

Fit Fitting::fit_for(size_t count) const {
  Fit fit{streamed_};
  for (const ListedWeight* weight : std::span(candidates_).first(count)) {
    fit.streamed.insert(weight->id);
  }
  return fit;
}

// What outlives a stage may lie in the middle of a page that the next one's arena then lacks.
uint64_t Fitting::gap_bytes(const MemoryPlan& plan) const {
  const uint64_t page_bytes = traits_of(executable_.device.kind).page_bytes;
  return plan.exact || page_bytes == 1 ? 0 : 2 * page_bytes;
}

Fitted Fitting::planned(const Fit& fit) const {
  MemoryPlan plan = plan_(fit);
  plan.total_bytes = checked_add(plan.total_bytes, gap_bytes(plan));
  return {fit, std::move(plan)};
}

Fitted Fitting::streaming(size_t count) const { return planned(fit_for(count)); }

Fitted Fitting::with_bands(size_t count, uint64_t limit, const MemoryPlan& unbanded) const {
  Fit fit = fit_for(count);
  const WeightTally weights = executable_.weights.tally(executable_.device, fit.streamed);
  const DeviceTraits traits = traits_of(executable_.device.kind);
  const uint64_t usable = limit / traits.page_bytes * traits.page_bytes;
  const uint64_t taken = weights.bytes + weights.padding_bytes + unbanded.inputs_bytes +
                         gap_bytes(unbanded) + traits.alignment * executable_.model.inputs.size();
  fit.room = usable - std::min(usable, taken);
  return planned(fit);
}

Fitted Fitting::streaming_all(uint64_t limit) const {
  return with_bands(candidates_.size(), limit,
                    limit > 0 ? streaming(candidates_.size()).plan : MemoryPlan());
}

Fitted Fitting::within(uint64_t limit) const {
  const uint64_t aim = with_room_to_spare(limit);
  Fitted best = streaming(candidates_.size());
  if (best.plan.total_bytes <= limit) {
    // Halves the count between one that is too few and one that is enough.
    int64_t too_few = -1;
    for (int64_t enough = std::ssize(candidates_); enough - too_few > 1;) {
      const int64_t count = (too_few + enough) / 2;
      Fitted trial = streaming(count);
      if (trial.plan.total_bytes <= aim) {
        best = std::move(trial);
        enough = count;
      } else {
        too_few = count;
      }
    }
    return best;
  }
  // Bands bring a streamed weight in for each of them, so the smallest stay if they can.
  size_t count = candidates_.size();
  for (uint64_t kept = 0; count > 0 && kept + candidates_[count - 1]->bytes <= limit / 8; --count) {
    kept += candidates_[count - 1]->bytes;
  }
  const Fitted banded = with_bands(count, aim, best.plan);
  return banded.plan.total_bytes <= limit ? banded
                                          : with_bands(candidates_.size(), limit, best.plan);
}

}  // namespace tare::internal
