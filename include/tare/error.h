// The exception that every part of tare throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tare {

enum class ErrorCode : uint8_t {
  invalid_argument,  ///< A bad option, file or input.
  invalid_model,     ///< The model breaks the rules of its format.
  unsupported,       ///< The model is valid, but asks for something that tare lacks.
  out_of_memory,     ///< Always thrown as an OutOfMemory.
  device,            ///< A device is missing or has failed.
  internal,          ///< A fault in tare or in a plug-in.
  cancelled,         ///< A run was told to stop, or has passed its timeout.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  ~Error() override;

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

/// A request for memory that was refused. Whatever made the request stays usable.
class OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& message, uint64_t requested, uint64_t used, uint64_t allowed);
  ~OutOfMemory() override;

  uint64_t requested_bytes() const noexcept { return requested_; }
  uint64_t used_bytes() const noexcept { return used_; }
  /// The limit that was met, or 0 if the system refused and no limit is known.
  uint64_t allowed_bytes() const noexcept { return allowed_; }

 private:
  uint64_t requested_;
  uint64_t used_;
  uint64_t allowed_;
};

}  // namespace tare
