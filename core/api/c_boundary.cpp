#include "core/api/c_boundary.h"

namespace tare::internal {
namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

tare_status remember(const Error& error) {
  static_assert(static_cast<int>(ErrorCode::cancelled) + 1 == TARE_CANCELLED);
  last_error() = error.what();
  return static_cast<tare_status>(static_cast<int>(error.code()) + 1);
}

}  // namespace

tare_status with_status(const char* function, FunctionRef<void()> action) noexcept {
  try {
    try {
      try {
        action();
        return TARE_OK;
      } catch (...) {
        rethrow_within(function);
      }
    } catch (const Error& error) {
      return remember(error);
    }
  } catch (...) {
    last_error().clear();  // There was no memory even for the message.
    return TARE_OUT_OF_MEMORY;
  }
}

}  // namespace tare::internal

const char* tare_last_error() { return tare::internal::last_error().c_str(); }
