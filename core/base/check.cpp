#include "core/base/check.h"

#include <new>

namespace tare {

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(message), code_(code) {}

Error::~Error() = default;

OutOfMemory::OutOfMemory(const std::string& message, uint64_t requested, uint64_t used,
                         uint64_t allowed)
    : Error(ErrorCode::out_of_memory, message),
      requested_(requested),
      used_(used),
      allowed_(allowed) {}

OutOfMemory::~OutOfMemory() = default;

namespace internal {

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

void rethrow_within(std::string_view context) {
  try {
    throw;
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt::format("{}: {}", context, error.what()), error.requested_bytes(),
                      error.used_bytes(), error.allowed_bytes());
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", context, error.what());
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(fmt::format("{}: the system has no memory left", context), 0, 0, 0);
  } catch (const std::exception& error) {
    fail(ErrorCode::internal, "{}: {}", context, error.what());
  } catch (...) {
    fail(ErrorCode::internal, "{}: an exception of an unknown type", context);
  }
}

}  // namespace internal
}  // namespace tare
