// Finds a function in a shared library, which then stays loaded for good.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string_view>

#include "core/base/check.h"

namespace tare::internal {

inline void* open_library(const std::filesystem::path& library, ErrorCode on_failure) {
  // Absolute, or a bare name would be looked for on the system's search path.
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string_view reason =
        dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
    // The names of libtare's symbol versions hold a fingerprint of its headers.
    const bool is_stale = reason.find("`TARE_") != std::string_view::npos;
    fail(on_failure, "{}{}",
         is_stale ? "it was built from other headers than this libtare; rebuild it: " : "", reason);
  }
  return handle;
}

template <typename Function>
Function* load_function(const std::filesystem::path& library, const char* name,
                        ErrorCode on_failure) {
  void* function = dlsym(open_library(library, on_failure), name);
  if (function == nullptr) {
    fail(on_failure, "{} does not define {}", library.string(), name);
  }
  return reinterpret_cast<Function*>(function);
}

}  // namespace tare::internal
