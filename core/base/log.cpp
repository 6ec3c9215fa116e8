#include "core/base/log.h"

#include <iostream>

#include "core/base/fork.h"
#include "tare/devices.h"

namespace tare {
namespace {

struct Log {
  internal::Mutex mutex;
  std::function<void(std::string_view)> handler;
};

Log& the_log() {
  static Log log;
  return log;
}

/// Made as the library loads, since a fork in the middle of making it would leave it locked.
[[maybe_unused]] const Log& log_at_load = the_log();

}  // namespace

void set_log_handler(std::function<void(std::string_view)> handler) {
  const std::scoped_lock lock(the_log().mutex);
  the_log().handler = std::move(handler);
}

void internal::log_line(std::string_view line) {
  const std::scoped_lock lock(the_log().mutex);
  if (the_log().handler) {
    the_log().handler(line);
  } else {
    std::cerr << "tare: " << line << '\n';
  }
}

}  // namespace tare
