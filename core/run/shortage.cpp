// What a Program does about a run that lacks memory: it waits for its turn, trades more time for
// memory if it may, or says what would fit.
#include <thread>
#include <utility>

#include "core/graph/ports.h"
#include "core/run/loading_store.h"
#include "core/run/program.h"

namespace tare::internal {
namespace {

/// Another thread may be about to drop the outputs that are in the way, or may keep them for good.
constexpr auto longest_wait_for_outputs = std::chrono::seconds(1);
constexpr size_t most_known_shares = 256;

}  // namespace

Turns::Share Program::share_of(const TensorMap& inputs) const {
  if (trades_ || !is_crowded_) {
    return trades_ ? 1 : 0;  // A Fit is made to use all of the budget.
  }
  std::string key;
  for (const auto& [name, tensor] : inputs) {
    key += name + tensor.shape().to_string();
  }
  const std::scoped_lock lock(refitting_);
  if (shares_.size() == most_known_shares) {
    shares_.clear();
  }
  const auto [share, is_new] = shares_.try_emplace(key, 1);
  try {
    if (is_new) {
      const MemoryPlan plan = plan_with(fit_, shapes_of(inputs));
      share->second =
          static_cast<double>(plan.total_bytes - plan.weights_bytes) /
          static_cast<double>(std::max<uint64_t>(memory_.limit_bytes() - plan.weights_bytes, 1));
    }
  } catch (const Error&) {
    return 1;  // The run will say what is wrong with its inputs.
  }
  return share->second;
}

bool Program::relieve_shortage(const TensorMap& inputs, Turns::Turn& turn, const Stopper& stopper,
                               Remedies& tried) const {
  if (!may_trade_) {
    explain_shortage(inputs);
  }
  if (turns_.is_shared() && !turn.is_alone()) {
    is_crowded_ = true;
    turn.wait_to_be_alone();
    return true;
  }
  // The pool had lent larger blocks than were needed, and now lends only exact ones.
  if (memory_.refusals_with_slack() != tried.refusals_with_slack &&
      !std::exchange(tried.has_tried_exact_blocks, true)) {
    return true;
  }
  if (may_trade_) {
    turn.wait_to_be_alone();
    explain_shortage(inputs);
    // The first goes by the plan. The second is for what no plan knows, such as sizes from data.
    while (tried.refits < 2) {
      if (refit(inputs, tried.refits++ > 0)) {
        return true;
      }
    }
  }
  return turns_.is_shared() && wait_for_outputs(tried.used_bytes, stopper);
}

void Program::explain_shortage(const TensorMap& inputs) const {
  const ShapeMap shapes = shapes_of(inputs);
  MemoryPlan needs;
  try {
    needs = plan(shapes);
    if (surely_needed_bytes(needs) <= memory_.limit_bytes()) {
      return;
    }
    needs.least_fit_bytes = may_trade_ ? 0 : fitting_for(shapes).streaming_all(0).plan.total_bytes;
  } catch (const Error&) {
    return;
  }
  throw does_not_fit(needs, device_, memory_.limit_bytes());
}

bool Program::refit(const TensorMap& inputs, bool streams_all) const {
  const std::scoped_lock lock(refitting_);
  const uint64_t weights = executable_->weights.tally(device_, fit_.streamed).bytes;
  const uint64_t limit =
      memory_.limit_bytes() - (std::max(memory_.usage().used_bytes, weights) - weights);
  Fitted fitted;
  try {
    const Fitting fitting = fitting_for(shapes_of(inputs));
    fitted = streams_all ? fitting.streaming_all(limit) : fitting.within(limit);
  } catch (const Error&) {
    return false;
  }
  if (fitted.fit == fit_ || surely_needed_bytes(fitted.plan) > limit) {
    return false;
  }
  evict(*executable_, fitted.fit, memory_, *weight_file_);
  fit_ = std::move(fitted.fit);
  trades_ = true;
  trim();
  return true;
}

bool Program::wait_for_outputs(uint64_t used_bytes, const Stopper& stopper) const {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_outputs;
  const auto holds_outputs = [&] { return used_bytes > memory_.used_for(Purpose::weights); };
  while (memory_.usage().used_bytes >= used_bytes) {
    if (!holds_outputs() || std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    stopper.check();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace tare::internal
