// Throws formatted errors.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "tare/error.h"

namespace tare::internal {

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {  // NOLINT(*-missing-std-forward)
  throw_error(code, format, fmt::make_format_args(arguments...));
}

/// Call in a catch block: throws the same error with "`context`: " before its message.
[[noreturn]] void rethrow_within(std::string_view context);

}  // namespace tare::internal

// Macros, so that a message's arguments cost nothing unless the check fails.
#define TARE_CHECK_AS(code, condition, ...) \
  ((condition) ? void() : ::tare::internal::fail(::tare::ErrorCode::code, __VA_ARGS__))

/// For what the caller's arguments, files and tensors must satisfy.
#define TARE_CHECK(...) TARE_CHECK_AS(invalid_argument, __VA_ARGS__)
/// For what a valid model must satisfy.
#define TARE_CHECK_MODEL(...) TARE_CHECK_AS(invalid_model, __VA_ARGS__)
/// For what a valid model may ask for, and tare lacks.
#define TARE_CHECK_SUPPORTED(...) TARE_CHECK_AS(unsupported, __VA_ARGS__)
