#include "core/device/backend.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "core/base/priority_registry.h"
#include "core/base/shared_library.h"

namespace tare::internal {
namespace {

struct Candidate {
  DeviceKind kind;
  std::function<std::shared_ptr<Backend>(const std::string&)> create;
};

struct Backends {
  PriorityRegistry<Candidate, DeviceKind> registry{"back end", ErrorCode::device};
  std::recursive_mutex mutex;
  bool has_cuda_library = false;
  std::map<DeviceKind, std::shared_ptr<Backend>> enabled;
};

Backends& backends() {
  static Backends all;
  return all;
}

std::filesystem::path cuda_library_path() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tare never changes the environment.
  if (const char* named = std::getenv("TARE_CUDA_BACKEND"); named != nullptr && *named != '\0') {
    return named;
  }
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&cuda_library_path), &own);
  const auto beside = std::filesystem::path(own.dli_fname).replace_filename("libtare_cuda.so");
  std::error_code ignored;
  TARE_CHECK_AS(
      device, exists(beside, ignored),
      "{} is missing; build tare where the CUDA toolkit is installed, or set TARE_CUDA_BACKEND",
      beside.string());
  return beside;
}

}  // namespace

Registration register_backend(DeviceKind kind, std::string name, int priority,
                              std::function<std::shared_ptr<Backend>(const std::string&)> create) {
  const auto refusal = [kind](DeviceKind wanted) {
    return wanted == kind ? Refusal() : "is for another kind of device";
  };
  return backends().registry.add({std::move(name), priority, {kind, std::move(create)}, refusal});
}

void load_cuda_library() {
  const std::scoped_lock lock(backends().mutex);
  if (backends().has_cuda_library) {
    return;
  }
  try {
    const std::string_view version = load_function<decltype(tare_register_backend)>(
        cuda_library_path(), "tare_register_backend", ErrorCode::device)(TARE_VERSION);
    TARE_CHECK_AS(device, version == TARE_VERSION, "it is from tare {}, and this is {}", version,
                  TARE_VERSION);
  } catch (...) {
    rethrow_within(
        "cannot load the CUDA back end, which needs NVIDIA's driver and CUDA 13's libraries");
  }
  backends().has_cuda_library = true;
}

std::shared_ptr<Backend> backend_for(DeviceKind kind, const std::string& address) {
  Backends& all = backends();
  const std::scoped_lock lock(all.mutex);
  if (!all.enabled.contains(kind)) {
    if (kind == DeviceKind::cuda) {
      load_cuda_library();
    }
    TARE_CHECK_AS(
        device,
        kind != DeviceKind::tpu ||
            std::ranges::any_of(all.registry.entries(),
                                [&](const auto& entry) { return entry->factory.kind == kind; }),
        "cannot use the TPU at '{}': no back end is installed as 'tpu'", address);
    all.enabled.emplace(kind, all.registry.select(kind)->factory.create(address));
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
