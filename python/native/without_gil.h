// Lets other Python threads run during a call into tare.
#pragma once

#include <nanobind/nanobind.h>

namespace tare::python {

/// Releases the GIL for as long as it lives, unless the interpreter has begun to exit. It is an
/// error in a Callback.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_ = nullptr;
};

template <typename Action>
auto without_gil(const Action& action) {
  const ReleasedGil released;
  return action();
}

/// Makes the interpreter's exit wait for such calls. A daemon thread that came back from one too
/// late would abort the process, and one still inside would use registries that are gone.
void finish_calls_at_exit();

/// Whether this thread could take the GIL, or has it. Once the interpreter exits, few can.
bool may_take_the_gil();

}  // namespace tare::python
