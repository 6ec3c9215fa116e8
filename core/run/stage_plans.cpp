#include "core/run/stage_plans.h"

#include <algorithm>

#include "core/plan/rehearsal.h"

namespace tare::internal {

StagePlan::Premise StagePlans::premise_of(ValueId id, const ExecutionValues& values) const {
  const Tensor& tensor = values[id];
  const bool is_budgeted = tensor.device() == executable_.device;
  StagePlan::Premise premise{id, tensor.shape(), is_on_host(tensor),
                             is_budgeted && tensor.owner().use_count() == 1};
  if (executable_.model.values[id].decides_shape &&
      tensor.element_count() <= most_followed_elements) {
    if (const Tensor* at_hand = values.find_on_host(id)) {
      premise.elements.emplace(std::string_view(elements<char>(*at_hand), at_hand->byte_count()));
    }
  }
  return premise;
}

std::shared_ptr<const StagePlan> StagePlans::plan_from(size_t step, const ExecutionValues& values) {
  const auto holds = [&](const std::shared_ptr<const StagePlan>& plan) {
    return std::ranges::all_of(plan->premises, [&](const StagePlan::Premise& premise) {
      return premise == premise_of(premise.id, values);
    });
  };
  std::unique_lock lock(mutex_);
  auto& plans = remembered_[step];
  if (const auto found = std::ranges::find_if(plans, holds); found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }
  lock.unlock();
  auto plan = std::make_shared<const StagePlan>(rehearse(step, values));
  lock.lock();
  plans.push_front(plan);
  plans.resize(std::min(plans.size(), most_remembered));
  return plan;
}

StagePlan StagePlans::rehearse(size_t first_step, const ExecutionValues& values) const {
  StagePlan plan;
  Rehearsal rehearsal(executable_, threads_, host_memory_, [&](ValueId id) {
    const StagePlan::Premise& premise = plan.premises.emplace_back(premise_of(id, values));
    Sketch sketch = Sketch::of(values[id]);
    if (premise.elements) {
      const Tensor& at_hand = *values.find_on_host(id);
      sketch.elements = {at_hand.type(), at_hand.shape(), const_cast<void*>(at_hand.data()), {},
                         Device(),       at_hand.layout()};
    }
    if (premise.may_be_overwritten) {
      sketch.buffer = rehearsal.add_buffer(values[id].byte_count(), nullptr, id, 0);
    }
    return sketch;
  });

  std::vector<BufferId> buffers;
  for (const Step& step : std::span(executable_.schedule->steps).subspan(first_step)) {
    try {
      if (!rehearsal.follow(step, true)) {
        break;
      }
    } catch (const Error&) {
      break;  // The step runs unplanned, and reports the error itself.
    }
    std::ranges::copy(rehearsal.last_buffers(), std::back_inserter(buffers));
    ++plan.step_count;
  }

  plan.arena_bytes = rehearsal.close_stage(first_step == 0);
  if (first_step > 0 && plan.arena_bytes == 0) {
    return {.step_count = plan.step_count};  // With no premises, it is never made again.
  }
  for (const BufferId id : buffers) {
    const RehearsedBuffer buffer = id != no_buffer ? rehearsal.buffers()[id] : RehearsedBuffer();
    plan.slots.push_back(buffer.offset ? Slot{*buffer.offset, buffer.life.bytes} : Slot());
  }
  std::vector<Lifetime> pooled;
  for (const RehearsedBuffer& buffer : rehearsal.buffers()) {
    if (!buffer.offset && buffer.node != nullptr) {
      pooled.push_back(buffer.life);
    }
  }
  plan.peak_bytes = checked_add(plan.arena_bytes, peak_of(pooled).bytes);
  return plan;
}

size_t StagePlans::remembered_count() const {
  const std::scoped_lock lock(mutex_);
  size_t count = 0;
  for (const auto& [step, plans] : remembered_) {
    count += plans.size();
  }
  return count;
}

}  // namespace tare::internal
