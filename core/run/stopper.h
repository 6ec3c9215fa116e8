// Ends a run that has been told to stop, or that has passed its timeout.
#pragma once

#include <chrono>
#include <optional>

#include "core/base/check.h"
#include "tare/session.h"

namespace tare::internal {

class Stopper {
 public:
  using Seconds = std::chrono::duration<double>;

  /// The time counts from now. `should_stop` may be empty, and must outlive the result.
  Stopper(std::optional<Seconds> timeout, const ShouldStop& should_stop)
      : timeout_(timeout), should_stop_(should_stop) {}

  void check() const {
    TARE_CHECK_AS(cancelled, !should_stop_ || !should_stop_(), "the run was cancelled");
    if (timeout_ && Clock::now() - start_ > *timeout_) {
      fail(ErrorCode::cancelled, "the run has passed its timeout of {} s", timeout_->count());
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Seconds> timeout_;
  const ShouldStop& should_stop_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace tare::internal
