#include "python/native/without_gil.h"

#include <chrono>
#include <thread>

namespace tare::python {
namespace {

namespace nb = nanobind;

/// The GIL guards it.
struct Calls {
  int under_way = 0;
  bool is_exiting = false;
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
  if (PyErr_Occurred() != nullptr) {
    throw nb::python_error();
  }
}

}  // namespace

ReleasedGil::ReleasedGil() {
  if (!calls().is_exiting) {
    ++calls().under_way;
    state_ = PyEval_SaveThread();
  }
}

ReleasedGil::~ReleasedGil() {
  if (state_ != nullptr) {
    PyEval_RestoreThread(state_);
    --calls().under_way;
  }
}

void finish_calls_at_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(wait_for_calls));
  // A forked child has none of the threads that were counted.
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("after_in_child") = nb::cpp_function([] { calls().under_way = 0; }));
}

}  // namespace tare::python
