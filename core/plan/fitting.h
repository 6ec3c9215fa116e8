// Finds how many of an executable's weights to stream, and whether it needs bands, to meet a limit.
#pragma once

#include "core/plan/model_plan.h"

namespace tare::internal {

struct Fitted {
  Fit fit;
  MemoryPlan plan;
};

class Fitting {
 public:
  using PlanWith = std::function<MemoryPlan(const Fit&)>;

  /// What `streamed` has stays so.
  Fitting(const Executable& executable, PlanWith plan, ValueSet streamed = {});

  Fitted as_it_is() const { return {{streamed_}, plan_({streamed_})}; }
  /// It streams as little as will do, and cuts bands only if all of it will not. If nothing meets
  /// the limit, the plan says so.
  Fitted within(uint64_t limit) const;
  /// It streams all that it can, and has the bands that `limit` takes.
  Fitted streaming_all(uint64_t limit) const;

 private:
  /// With the first `count` of the candidates streamed too.
  Fitted streaming(size_t count) const;
  /// The same, with bands.
  Fitted with_bands(size_t count, uint64_t limit, const MemoryPlan& unbanded) const;
  Fitted planned(const Fit& fit) const;
  uint64_t gap_bytes(const MemoryPlan& plan) const;
  Fit fit_for(size_t count) const;

  const Executable& executable_;
  PlanWith plan_;
  ValueSet streamed_;
  /// The largest first: each byte costs the same to stream, and each weight a little more.
  std::vector<const ListedWeight*> candidates_;
};

}  // namespace tare::internal
