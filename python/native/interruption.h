// Lets Ctrl-C, or another thread, stop a run that has released the GIL.
#pragma once

#include <chrono>
#include <ctime>
#include <exception>

#include "python/native/callbacks.h"
#include "python/native/without_gil.h"
#include "tare/session.h"

namespace tare::python {

/// Good to a few milliseconds. Reading the exact clock takes as long as a tiny kernel does.
inline std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// Gives `run(should_stop)`, as a Dropped, and runs it without the GIL. `cancel` is None or a
/// threading.Event. What a signal's handler raises, such as KeyboardInterrupt, comes out of here.
template <typename Run>
auto interruptibly(nanobind::handle cancel, const Run& run) {
  namespace nb = nanobind;
  // Taking the GIL back may mean waiting 5 ms for another thread.
  constexpr std::chrono::milliseconds between_looks(100);
  const auto is_cancelled = [&] {
    return !cancel.is_none() && nb::cast<bool>(cancel.attr("is_set")());
  };
  bool stops = is_cancelled();
  std::exception_ptr raised;
  std::chrono::nanoseconds next_look = coarse_time() + between_looks;
  const auto should_stop = [&] {
    if (!stops && coarse_time() >= next_look) {
      const nb::gil_scoped_acquire held;
      try {
        if (PyErr_CheckSignals() != 0) {
          throw nb::python_error();
        }
        stops = is_cancelled();
      } catch (...) {
        raised = std::current_exception();
        stops = true;
      }
      next_look = coarse_time() + between_looks;
    }
    return stops;
  };
  try {
    Dropped result(without_gil([&] { return run(ShouldStop(std::cref(should_stop))); }));
    if (!raised) {
      return result;
    }
  } catch (const Error&) {
    if (!raised) {
      throw;
    }
  }
  std::rethrow_exception(raised);
}

}  // namespace tare::python
