// A stack that a simulated thread can be suspended on.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <functional>

namespace cudasim {

/// Boost's bare context switch, with the notices that the sanitizers need. It is reused for one
/// task after another, and lives as long as the process.
class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Both return when the task ends or suspends.
  void start(const std::function<void()>& task);
  void resume();
  /// Called by the task.
  void suspend();

  bool is_idle() const { return task_ == nullptr; }

 private:
  static void serve(boost::context::detail::transfer_t first);

  void* stack_;
  boost::context::detail::fcontext_t own_;
  boost::context::detail::fcontext_t caller_ = nullptr;
  const std::function<void()>* task_ = nullptr;

  [[maybe_unused]] const void* caller_stack_ = nullptr;
  [[maybe_unused]] size_t caller_stack_bytes_ = 0;
  [[maybe_unused]] void* race_context_ = nullptr;
  [[maybe_unused]] void* caller_race_context_ = nullptr;
};

}  // namespace cudasim
