// Lets a session's runs in by their order of arrival, as far as its budget has room for them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <thread>

#include "core/base/fork.h"
#include "core/run/stopper.h"

namespace tare::internal {

/// Only the first in line can get in, so a large run is never starved by small ones. With none
/// running, it gets in whatever it needs, so there is no deadlock.
class Turns {
 public:
  /// The part of the room for runs that one takes. From 1 up, it runs alone.
  using Share = double;

  class Turn {
   public:
    /// Waits until the run may start, or the stopper ends it.
    Turn(Turns& turns, Share share, const Stopper& stopper);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    bool is_alone() const { return share_ >= 1; }
    /// For a run that holds nothing. It waits again, before all who have not been in yet.
    void wait_to_be_alone();

   private:
    using Lock = std::unique_lock<Mutex>;

    void enter(Lock& lock, bool has_been_in);
    void leave();

    Turns& turns_;
    Share share_;
    const Stopper& stopper_;
    /// That of the process in which it got in; empty while it is not in.
    std::optional<int> generation_;
  };

  /// Whether more than one thread has run.
  bool is_shared() const { return is_shared_; }

 private:
  struct Waiter {
    bool has_been_in;
    std::condition_variable_any signal;
  };

  bool has_room_for(Share share) const;
  void wake_the_first();

  Mutex mutex_;
  std::list<Waiter*> line_;
  int running_ = 0;
  Share taken_ = 0;
  int generation_ = fork_generation();
  std::thread::id first_thread_;
  std::atomic<bool> is_shared_ = false;
};

}  // namespace tare::internal
