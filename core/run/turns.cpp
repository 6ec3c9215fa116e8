#include "core/run/turns.h"

#include <algorithm>
#include <utility>

namespace tare::internal {
namespace {

constexpr auto time_between_checks = std::chrono::milliseconds(5);

}  // namespace

bool Turns::has_room_for(Share share) const {
  return running_ == 0 || (std::max(share, taken_) < 1 && taken_ + share <= 1);
}

void Turns::wake_the_first() {
  if (!line_.empty()) {
    line_.front()->signal.notify_one();
  }
}

Turns::Turn::Turn(Turns& turns, Share share, const Stopper& stopper)
    : turns_(turns), share_(share), stopper_(stopper) {
  Lock lock(turns_.mutex_);
  if (std::exchange(turns_.generation_, fork_generation()) != fork_generation()) {
    // The threads that were in, or in line, are the parent's.
    turns_.line_.clear();
    turns_.running_ = 0;
    turns_.taken_ = 0;
  }
  if (turns_.first_thread_ == std::thread::id()) {
    turns_.first_thread_ = std::this_thread::get_id();
  } else if (turns_.first_thread_ != std::this_thread::get_id()) {
    turns_.is_shared_ = true;
  }
  enter(lock, false);
}

Turns::Turn::~Turn() {
  const Lock lock(turns_.mutex_);
  leave();
}

void Turns::Turn::wait_to_be_alone() {
  if (!is_alone()) {
    Lock lock(turns_.mutex_);
    leave();
    share_ = 1;
    enter(lock, true);
  }
}

void Turns::Turn::enter(Lock& lock, bool has_been_in) {
  std::list<Waiter*>& line = turns_.line_;
  if (!line.empty() || !turns_.has_room_for(share_)) {
    Waiter waiter{has_been_in};
    const auto place = line.insert(
        has_been_in ? std::ranges::find(line, false, &Waiter::has_been_in) : line.end(), &waiter);
    std::exception_ptr stopped;
    while (!stopped && (place != line.begin() || !turns_.has_room_for(share_))) {
      waiter.signal.wait_for(lock, time_between_checks);
      lock.unlock();  // The caller's `should_stop` may take locks of its own.
      try {
        stopper_.check();
      } catch (...) {
        stopped = std::current_exception();
      }
      lock.lock();
    }
    line.erase(place);
    turns_.wake_the_first();
    if (stopped) {
      std::rethrow_exception(stopped);
    }
  }
  ++turns_.running_;
  turns_.taken_ += share_;
  generation_ = turns_.generation_;
}

void Turns::Turn::leave() {
  if (std::exchange(generation_, std::nullopt) == turns_.generation_) {
    turns_.taken_ = --turns_.running_ > 0 ? turns_.taken_ - share_ : 0;
    turns_.wake_the_first();
  }
}

}  // namespace tare::internal
