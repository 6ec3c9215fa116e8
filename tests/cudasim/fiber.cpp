#include "tests/cudasim/fiber.h"

#include "tests/cudasim/machine.h"

#ifdef TARE_WITH_ASAN
#include <sanitizer/common_interface_defs.h>
#define WITH_ASAN(statement) statement
#else
#define WITH_ASAN(statement)
#endif

#ifdef TARE_WITH_TSAN
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(statement) statement
#else
#define WITH_TSAN(statement)
#endif

namespace cudasim {
namespace {

namespace context = boost::context::detail;

constexpr size_t guard_bytes = 4096;
constexpr size_t stack_bytes = size_t{128} << 10U;

void* new_stack() {
  const uintptr_t start = map_hidden(0, guard_bytes + stack_bytes) + guard_bytes;
  set_access(start, stack_bytes, true);
  return to_pointer(start);
}

/// The stacks' tops are staggered, or they would all fall into the same cache sets.
size_t next_stagger() {
  static size_t count = 0;
  return count++ % 64 * 320;
}

}  // namespace

Fiber::Fiber() : stack_(new_stack()) {
  const size_t usable = stack_bytes - next_stagger();
  own_ = context::make_fcontext(static_cast<char*>(stack_) + usable, usable, serve);
  WITH_TSAN(race_context_ = __tsan_create_fiber(0));
}

void Fiber::start(const std::function<void()>& task) {
  task_ = &task;
  resume();
}

void Fiber::resume() {
  WITH_ASAN(void* frames = nullptr; __sanitizer_start_switch_fiber(&frames, stack_, stack_bytes));
  WITH_TSAN(caller_race_context_ = __tsan_get_current_fiber();
            __tsan_switch_to_fiber(race_context_, 0));
  own_ = context::jump_fcontext(own_, this).fctx;
  WITH_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
}

void Fiber::suspend() {
  WITH_ASAN(void* frames = nullptr;
            __sanitizer_start_switch_fiber(&frames, caller_stack_, caller_stack_bytes_));
  WITH_TSAN(__tsan_switch_to_fiber(caller_race_context_, 0));
  caller_ = context::jump_fcontext(caller_, nullptr).fctx;
  WITH_ASAN(__sanitizer_finish_switch_fiber(frames, &caller_stack_, &caller_stack_bytes_));
}

void Fiber::serve(context::transfer_t first) {
  Fiber& self = *static_cast<Fiber*>(first.data);
  WITH_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self.caller_stack_, &self.caller_stack_bytes_));
  self.caller_ = first.fctx;
  for (;;) {
    (*self.task_)();
    self.task_ = nullptr;
    self.suspend();
  }
}

}  // namespace cudasim
