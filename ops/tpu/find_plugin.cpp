#include "ops/tpu/find_plugin.h"

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "core/base/check.h"
#include "core/device/backend.h"

namespace tare::internal::tpu {
namespace {

/// From a wheel, libtare lies in tare/lib/ among the other packages.
std::filesystem::path package_beside_tare() {
  return libraries_for(DeviceKind::cpu).front().parent_path() / "../../libtpu";
}

/// Empty if there is no `python3`, or it lacks the package. Nothing of the package is imported, and
/// the working directory is not searched.
std::filesystem::path package_of_python() {
  constexpr const char* command =
      "python3 -c \"import sys; sys.path = list(filter(None, sys.path)); import importlib.util; "
      "sys.stdout.write(importlib.util.find_spec('libtpu').submodule_search_locations[0])\" "
      "2>/dev/null </dev/null";
  std::FILE* answer = popen(command, "re");
  if (answer == nullptr) {
    return {};
  }
  std::array<char, PATH_MAX> folder{};
  const size_t length = std::fread(folder.data(), 1, folder.size(), answer);
  pclose(answer);
  return std::string_view(folder.data(), length);
}

}  // namespace

std::filesystem::path find_plugin() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tare never changes the environment.
  if (const char* named = std::getenv("TPU_LIBRARY_PATH"); named != nullptr && *named != '\0') {
    return named;
  }
  for (const auto find_package : {package_beside_tare, package_of_python}) {
    std::error_code ignored;
    if (const auto folder = find_package();
        !folder.empty() && exists(folder / "libtpu.so", ignored)) {
      return folder / "libtpu.so";
    }
  }
  fail(ErrorCode::device,
       "the back end 'tpu' has found no PJRT plug-in; on a TPU machine, run `pip install libtpu` "
       "or set TPU_LIBRARY_PATH to libtpu.so");
}

}  // namespace tare::internal::tpu
