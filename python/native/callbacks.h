// What it takes for tare to call into Python while it holds its own locks, as it does for a Python
// allocator. Such a call waits for the GIL, so no thread may wait for those locks while it has the
// GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

namespace tare::python {

/// Takes the GIL for a call from tare. It is false, and holds nothing, if the interpreter has gone.
class Callback {
 public:
  Callback();
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  ~Callback();

  explicit operator bool() const { return has_gil_; }

  static bool is_running_on_this_thread();
  /// Call it before the first callback can come.
  static void enable();

 private:
  bool has_gil_;
  PyGILState_STATE state_{};
};

/// Lets go of what may free tare's memory. Python can do that anywhere, in a callback too, where it
/// must wait until this thread has come out of tare.
void drop(std::shared_ptr<const void> owner) noexcept;
/// Does what had to wait. The thread holds none of tare's locks, and not the GIL.
void drop_what_waited() noexcept;

/// For an object that Python may destroy at any time.
template <typename T>
class Dropped {
 public:
  explicit Dropped(T value) : value_(std::make_shared<T>(std::move(value))) {}
  Dropped(Dropped&&) noexcept = default;
  Dropped& operator=(Dropped&&) = delete;
  ~Dropped() { drop(std::move(value_)); }

  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }

 private:
  std::shared_ptr<T> value_;
};

}  // namespace tare::python
