// Each device's primary context, and which of them a thread has selected.
#include <algorithm>
#include <array>

#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

struct Selection {
  /// What cudaSetDevice was last given. It counts while the thread has no context.
  int device = 0;
  /// The devices whose contexts are on the thread's stack. A vector would die before the
  /// static objects do.
  std::array<int, 16> stack{};
  size_t depth = 0;
};

Selection& selection() {
  thread_local Selection own;
  return own;
}

CUcontext handle_of(int device) { return static_cast<CUcontext>(to_pointer(device + 1)); }

void bind_context(int device) {
  Selection& own = selection();
  machine().counts.open_devices.insert(device);
  own.depth = std::max<size_t>(own.depth, 1);
  own.stack[own.depth - 1] = device;
}

int selected() {
  const Selection& own = selection();
  return own.depth > 0 ? own.stack[own.depth - 1] : own.device;
}

// Selecting a device is a part of every release, so those calls fail only when they are named.
constexpr Call::Kind selects = Call::Kind::frees;

CUresult device_get(CUdevice* device, int ordinal) {
  *device = ordinal;
  return Call("cuDeviceGet").driver_refusal();
}

CUresult retain_context(CUcontext* context, CUdevice device) {
  const Call call("cuDevicePrimaryCtxRetain", Call::Kind::allocates);
  if (call.refusal() == cudaSuccess) {
    machine().counts.open_devices.insert(device);
    *context = handle_of(device);
  }
  return call.driver_refusal();
}

CUresult push_context(CUcontext context) {
  const Call call("cuCtxPushCurrent", selects);
  const int device = static_cast<int>(to_address(context)) - 1;
  require(machine().counts.open_devices.contains(device), "X1", "the context is not alive");
  if (call.refusal() == cudaSuccess) {
    selection().stack.at(selection().depth++) = device;
  }
  return call.driver_refusal();
}

CUresult current_context(CUcontext* context) {
  const Call call("cuCtxGetCurrent", selects);
  *context = selection().depth > 0 ? handle_of(selected()) : nullptr;
  return call.driver_refusal();
}

CUresult pop_context(CUcontext* context) {
  require(selection().depth > 0, "X2", "the thread has no context to pop");
  const CUresult status = current_context(context);
  --selection().depth;
  return status;
}

const std::array context_functions{DriverFunction("cuDeviceGet", device_get),
                                   DriverFunction("cuDevicePrimaryCtxRetain", retain_context),
                                   DriverFunction("cuCtxPushCurrent", push_context),
                                   DriverFunction("cuCtxGetCurrent", current_context),
                                   DriverFunction("cuCtxPopCurrent", pop_context)};

}  // namespace

int current_device() {
  bind_context(selected());
  return selected();
}

void forget_selection() { selection() = {}; }

}  // namespace cudasim

using namespace cudasim;

cudaError_t cudaGetDevice(int* device) {
  const Call call("cudaGetDevice", selects);
  if (call.refusal() == cudaSuccess) {
    *device = selected();
  }
  return noted(call.refusal());
}

cudaError_t cudaSetDevice(int device) {
  const Call call("cudaSetDevice", selects);
  if (call.refusal() != cudaSuccess || !exists(device)) {
    return noted(call.refusal() != cudaSuccess ? call.refusal() : cudaErrorInvalidDevice);
  }
  selection().device = device;
  bind_context(device);
  return cudaSuccess;
}
