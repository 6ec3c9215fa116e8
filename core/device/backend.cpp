#include "core/device/backend.h"

#include <cstdlib>
#include <map>

#include "core/base/device_kinds.h"
#include "core/base/fork.h"
#include "core/base/priority_registry.h"
#include "core/base/shared_library.h"

namespace tare::internal {
namespace {

struct Backends {
  PriorityRegistry<BackendEntry, DeviceKind> registry{"back end", ErrorCode::device};
  RecursiveMutex mutex;
  std::map<DeviceKind, BackendLibrary> unloaded;
  std::map<DeviceKind, std::filesystem::path> loaded;
  std::map<DeviceKind, std::shared_ptr<Backend>> enabled;
};

Backends& backends() {
  static Backends all;
  return all;
}

std::filesystem::path path_of_libtare() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&backends), &own);
  return own.dli_fname;
}

/// The loader's own path may be relative to a folder that the process has since left.
// NOLINTNEXTLINE(cert-err58-cpp)
const std::filesystem::path libtare_at_load = absolute(path_of_libtare());

std::filesystem::path path_of(const BackendLibrary& library) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tare never changes the environment.
  if (const char* named = std::getenv(library.variable); named != nullptr && *named != '\0') {
    return named;
  }
  const auto beside = path_of_libtare().replace_filename(library.file);
  std::error_code ignored;
  TARE_CHECK_AS(device, exists(beside, ignored), "{} is missing; {}, or set {}", beside.string(),
                library.how_to_build, library.variable);
  return beside;
}

bool is_registered(DeviceKind kind) {
  return std::ranges::any_of(backends().registry.entries(),
                             [kind](const auto& entry) { return entry->factory.kind == kind; });
}

auto select_backend(DeviceKind kind) {
  load_backend(kind);
  return backends().registry.select(kind);
}

}  // namespace

Registration register_backend(BackendEntry entry) {
  const auto refusal = [kind = entry.kind](DeviceKind wanted) {
    return wanted == kind ? Refusal() : "is for another kind of device";
  };
  return backends().registry.add({entry.name, entry.priority, std::move(entry), refusal});
}

BackendLibraryDeclaration::BackendLibraryDeclaration(const BackendLibrary& library) {
  const std::scoped_lock lock(backends().mutex);
  backends().unloaded.emplace(library.kind, library);
}

void load_backend(DeviceKind kind) {
  Backends& all = backends();
  const std::scoped_lock lock(all.mutex);
  if (!all.unloaded.contains(kind) || is_registered(kind)) {
    return;
  }
  const BackendLibrary library = all.unloaded.at(kind);
  try {
    const std::string_view version = load_function<decltype(tare_register_backend)>(
        path_of(library), "tare_register_backend", ErrorCode::device)(TARE_VERSION);
    TARE_CHECK_AS(device, version == TARE_VERSION, "it is from tare {}, and this is {}", version,
                  TARE_VERSION);
  } catch (...) {
    rethrow_within(fmt::format("cannot load {}", library.description));
  }
  all.loaded[kind] = absolute(path_of(library));
  all.unloaded.erase(kind);
}

std::vector<std::filesystem::path> libraries_for(DeviceKind kind) {
  const std::scoped_lock lock(backends().mutex);
  std::vector libraries{libtare_at_load};
  if (backends().loaded.contains(kind)) {
    libraries.push_back(backends().loaded.at(kind));
  }
  return libraries;
}

DeviceTraits traits_of(DeviceKind kind) {
  return kind == DeviceKind::cpu ? DeviceTraits() : select_backend(kind)->factory.traits;
}

std::shared_ptr<Backend> backend_for(DeviceKind kind, const std::string& address) {
  Backends& all = backends();
  const std::scoped_lock lock(all.mutex);
  // An address is always put to the back end, which may refuse it.
  if (!all.enabled.contains(kind) || !address.empty()) {
    all.enabled.emplace(kind, select_backend(kind)->factory.create(address));
  }
  return all.enabled.at(kind);
}

std::shared_ptr<Backend> backend_for(Device device) {
  std::shared_ptr<Backend> backend = backend_for(device.kind);
  TARE_CHECK_AS(device, device.index >= 0 && device.index < backend->device_count(),
                "there is no {}; the last is {}", device.name(),
                Device{device.kind, backend->device_count() - 1}.name());
  return backend;
}

bool is_enabled(DeviceKind kind) {
  const std::scoped_lock lock(backends().mutex);
  return backends().enabled.contains(kind);
}

void disable_backends() {
  const std::scoped_lock lock(backends().mutex);
  backends().enabled.clear();
}

}  // namespace tare::internal
