#include "core/plan/max_batch.h"

#include <algorithm>

#include "core/base/check.h"
#include "core/base/join.h"
#include "core/device/open_device.h"
#include "core/graph/ports.h"

namespace tare::internal {

ShapeMap with_batch(const Model& model, const ShapeMap& shapes, int axis, int64_t batch) {
  ShapeMap batched = all_input_shapes(model, shapes);
  bool has_axis = false;
  for (auto& [name, shape] : batched) {
    const Port& port = input_named(model, name);
    if (axis >= 0 && axis < shape.rank() && (!port.shape || !(*port.shape)[axis].size)) {
      shape[axis] = batch;
      has_axis = true;
    }
  }
  TARE_CHECK(has_axis, "the batch size is fixed: no input has a free axis {}; the model takes {}",
             axis,
             join(model.inputs, [](const Port& port) { return port.name + " " + describe(port); }));
  return batched;
}

int64_t largest_batch(const Model& model, const ShapeMap& shapes, int axis, uint64_t limit,
                      FunctionRef<MemoryPlan(const ShapeMap&)> plan) {
  const MemoryPlan single = plan(with_batch(model, shapes, axis, 1));
  TARE_CHECK(single.unbounded_nodes.empty(),
             "no batch size is sure to fit, because data decides the size of what follows: {}",
             join(single.unbounded_nodes));
  if (single.total_bytes > limit) {
    return 0;
  }
  const auto fits = [&](int64_t batch) {
    try {
      return plan(with_batch(model, shapes, axis, batch)).total_bytes <= limit;
    } catch (const Error&) {
      return false;  // A size overflows, or the model reshapes to a fixed batch after all.
    }
  };
  constexpr int64_t endless = int64_t{1} << 48U;
  int64_t largest = 1;
  while (largest < endless && fits(2 * largest)) {
    largest *= 2;
  }
  for (int64_t step = largest / 2; step > 0; step /= 2) {
    largest += fits(largest + step) ? step : 0;
  }
  return largest;
}

uint64_t usable_bytes(Device device, std::optional<uint64_t> limit) {
  DeviceInfo info;
  try {
    info = device_info(device);
  } catch (const Error& error) {
    if (limit && error.code() == ErrorCode::device) {
      return *limit;
    }
    throw;
  }
  if (device.kind == DeviceKind::cpu) {
    return std::min(limit.value_or(info.free_bytes), info.limit_bytes.value_or(info.total_bytes));
  }
  if (is_delegate(device)) {
    const uint64_t free_bytes = info.free_bytes + info.held_bytes;
    return std::min(
        {limit.value_or(free_bytes), info.limit_bytes.value_or(free_bytes), free_bytes});
  }
  // Opened apart, so that asking settles nothing for the sessions to come.
  const uint64_t allowed = OpenDevice(device, {}, info.limit_bytes).limit_bytes();
  return std::min({limit.value_or(allowed), allowed, info.free_bytes + info.held_bytes});
}

}  // namespace tare::internal
