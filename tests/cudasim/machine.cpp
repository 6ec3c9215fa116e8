// Devices, errors and planted failures.
#include "tests/cudasim/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <utility>

#include "core/base/byte_size.h"

namespace cudasim {
namespace {

Settings settings_from_environment() {
  Settings settings;
  if (const char* list = std::getenv("TARE_SIM_DEVICES")) {  // NOLINT(concurrency-mt-unsafe)
    settings.devices.clear();
    std::istringstream sizes(list);
    for (std::string size; std::getline(sizes, size, ',');) {
      settings.devices.push_back(tare::internal::parse_bytes(size, 0));
    }
  }
  return settings;
}

/// From the first call to the point in exiting at which CUDA's own static objects would go.
struct Lifetime {
  Lifetime() { machine().starter = getpid(); }
  ~Lifetime() { machine().has_shut_down = true; }
};

cudaError_t& last_error() {
  thread_local cudaError_t status = cudaSuccess;
  return status;
}

}  // namespace

void violation(const char* rule, std::string_view what) {
  std::cerr << "simulated CUDA: rule " << rule << " is broken: " << what << '\n';
  std::abort();
}

Machine& machine() {
  // Never destroyed, because static objects may free memory while the process exits.
  static Machine* const state = [] {
    auto fresh = std::make_unique<Machine>();
    fresh->settings = settings_from_environment();
    fresh->used_bytes.resize(fresh->settings.devices.size());
    return fresh.release();
  }();
  return *state;
}

bool exists(int device) { return device >= 0 && device < std::ssize(machine().settings.devices); }

cudaError_t noted(cudaError_t status) {
  if (status != cudaSuccess) {
    last_error() = status;
  }
  return status;
}

Call::Call(std::string_view function, Kind kind) : lock_(machine().mutex) {
  Machine& state = machine();
  static const Lifetime lifetime;
  require(!state.has_shut_down, "X12", "CUDA is called while the process exits");
  require(state.starter == getpid(), "X11", "CUDA is called in a child that was forked after it");
  const std::vector<std::string>& names = state.failing_functions;
  if (!state.settings.has_driver || state.settings.devices.empty()) {
    refusal_ = state.settings.has_driver ? cudaErrorNoDevice : cudaErrorInsufficientDriver;
  } else if (is_forbidden_by_a_capture(function)) {
    refusal_ = cudaErrorStreamCaptureUnsupported;
  } else if (state.failures_left > 0 &&
             (names.empty() ? kind != Kind::frees : std::ranges::count(names, function) > 0) &&
             state.calls_before_failure-- <= 0) {
    --state.failures_left;
    state.has_failed = true;
    refusal_ = kind == Kind::allocates ? cudaErrorMemoryAllocation : cudaErrorUnknown;
  }
}

CUresult Call::driver_refusal() const {
  if (refusal_ == cudaSuccess) {
    return CUDA_SUCCESS;
  }
  return refusal_ == cudaErrorMemoryAllocation ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

bool Machine::charge(int device, uint64_t bytes) {
  if (bytes > settings.devices[device] - used_bytes[device]) {
    return false;
  }
  used_bytes[device] += bytes;
  counts.device_bytes += bytes;
  return true;
}

void Machine::refund(int device, uint64_t bytes) {
  used_bytes[device] -= bytes;
  counts.device_bytes -= bytes;
}

void restart(const Settings& settings) {
  Machine& state = machine();
  const std::scoped_lock lock(state.mutex);
  require(state.counts.objects == 0, "P1", "memory, a stream or a handle has leaked");
  require(!spoil_captures([](const Queue&) { return true; }), "G6", "a capture was never ended");
  state.settings = settings;
  state.counts = {};
  state.used_bytes.assign(settings.devices.size(), 0);
  state.default_streams.clear();
  state.queues.clear();
  stop_failing();
  forget_selection();
  last_error() = cudaSuccess;
}

void leave_free(int device, uint64_t bytes) {
  const std::scoped_lock lock(machine().mutex);
  machine().used_bytes[device] = machine().settings.devices[device] - bytes;
}

void fail_calls(std::vector<std::string> functions, int64_t skipped, int64_t count) {
  Machine& state = machine();
  const std::scoped_lock lock(state.mutex);
  state.failing_functions = std::move(functions);
  state.calls_before_failure = skipped;
  state.failures_left = count;
}

bool stop_failing() {
  const std::scoped_lock lock(machine().mutex);
  machine().failures_left = 0;
  return std::exchange(machine().has_failed, false);
}

Counts counts() {
  const std::scoped_lock lock(machine().mutex);
  return machine().counts;
}

}  // namespace cudasim

using namespace cudasim;

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "a simulated error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  const Call call("cudaGetDeviceCount");
  if (call.refusal() == cudaSuccess) {
    *count = static_cast<int>(machine().settings.devices.size());
  }
  return noted(call.refusal());
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  const Call call("cudaGetDeviceProperties");
  if (call.refusal() != cudaSuccess || !exists(device)) {
    return noted(call.refusal() != cudaSuccess ? call.refusal() : cudaErrorInvalidDevice);
  }
  const Settings& settings = machine().settings;
  *prop = {};
  std::ranges::copy(std::string_view("simulated"), prop->name);
  prop->totalGlobalMem = settings.devices[device];
  prop->hostNumaId = settings.first_numa_node < 0 ? -1 : settings.first_numa_node + device;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Call call("cudaMemGetInfo");
  if (call.refusal() == cudaSuccess) {
    *total = machine().settings.devices[current_device()];
    *free = *total - machine().used_bytes[current_device()];
  }
  return noted(call.refusal());
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned version,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
  const Call call("cudaGetDriverEntryPointByVersion");
  if (call.refusal() != cudaSuccess || version > CUDA_VERSION) {
    return noted(call.refusal() != cudaSuccess ? call.refusal() : cudaErrorInvalidValue);
  }
  const auto& functions = machine().driver_functions;
  *function = functions.contains(symbol) ? functions.at(symbol) : nullptr;
  return cudaSuccess;
}
