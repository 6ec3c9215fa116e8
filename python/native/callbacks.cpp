#include "python/native/callbacks.h"

#include <utility>
#include <vector>

#include "core/base/fork.h"
#include "python/native/without_gil.h"

namespace tare::python {
namespace {

/// The GIL guards it. Until it is set, dropping is as cheap as it can be.
bool are_callbacks_enabled = false;
thread_local int callback_depth = 0;

std::vector<std::shared_ptr<const void>>& waiting_drops() {
  thread_local std::vector<std::shared_ptr<const void>> owners;
  return owners;
}

}  // namespace

Callback::Callback() : has_gil_(may_take_the_gil()) {
  if (has_gil_) {
    state_ = PyGILState_Ensure();
    ++callback_depth;
  }
}

Callback::~Callback() {
  if (has_gil_) {
    --callback_depth;
    PyGILState_Release(state_);
  }
}

bool Callback::is_running_on_this_thread() { return callback_depth > 0; }

// A fork waits for tare's locks, and Python forks with the GIL. So the wait comes earlier, without
// it.
void Callback::enable() {
  namespace nb = nanobind;
  if (!std::exchange(are_callbacks_enabled, true)) {
    nb::module_::import_("os").attr("register_at_fork")(
        nb::arg("before") =
            nb::cpp_function(internal::prepare_to_fork, nb::call_guard<nb::gil_scoped_release>()),
        nb::arg("after_in_parent") = nb::cpp_function(internal::resume_in_parent),
        nb::arg("after_in_child") = nb::cpp_function(internal::resume_in_child));
  }
}

void drop(std::shared_ptr<const void> owner) noexcept {
  if (!owner) {
    return;
  }
  if (callback_depth > 0) {
    waiting_drops().push_back(std::move(owner));
  } else if (are_callbacks_enabled) {
    const ReleasedGil released;
    owner.reset();
  }
}

void drop_what_waited() noexcept {
  while (!waiting_drops().empty()) {
    std::exchange(waiting_drops(), {}).clear();
  }
}

}  // namespace tare::python
