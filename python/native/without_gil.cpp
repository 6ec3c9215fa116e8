#include "python/native/without_gil.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "core/base/check.h"
#include "python/native/callbacks.h"

namespace tare::python {
namespace {

namespace nb = nanobind;

/// The GIL guards it.
struct Calls {
  int under_way = 0;
  bool is_exiting = false;
  /// Any thread may read this one.
  std::atomic<bool> have_ended = false;
};

Calls& calls() {
  static Calls all;
  return all;
}

void wait_for_calls() {
  calls().is_exiting = true;
  while (calls().under_way > 0 && PyErr_CheckSignals() == 0) {
    const nb::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  calls().have_ended = true;
  if (PyErr_Occurred() != nullptr) {
    throw nb::python_error();
  }
}

}  // namespace

ReleasedGil::ReleasedGil() {
  TARE_CHECK(!Callback::is_running_on_this_thread(), "an allocator cannot call tare");
  if (!calls().is_exiting) {
    ++calls().under_way;
    state_ = PyEval_SaveThread();
  }
}

ReleasedGil::~ReleasedGil() {
  drop_what_waited();
  if (state_ != nullptr) {
    PyEval_RestoreThread(state_);
    --calls().under_way;
  }
}

bool may_take_the_gil() {
  return Py_IsInitialized() != 0 && (!calls().have_ended || PyGILState_Check() != 0);
}

void finish_calls_at_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(wait_for_calls));
  // A forked child has none of the threads that were counted.
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("after_in_child") = nb::cpp_function([] { calls().under_way = 0; }));
}

}  // namespace tare::python
