// Finds a function in a shared library, which then stays loaded for good.
#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "core/base/check.h"

namespace tare::internal {

inline void* open_library(const std::filesystem::path& library, ErrorCode on_failure) {
  // Absolute, or a bare name would be looked for on the system's search path.
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    fail(on_failure, "{}", dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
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
