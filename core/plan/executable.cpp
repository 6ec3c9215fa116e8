#include "core/plan/executable.h"

namespace tare::internal {

Executable::Executable(Model specialised, Device target, WeightStore& store, ThreadPool& threads)
    : model(std::move(specialised)), device(target) {
  const bool has_device = device.kind != DeviceKind::cpu;
  WeightLoader weights(model, store, threads, has_device);
  schedule = std::make_unique<Schedule>(model, model.graph, weights);
  constants = weights.take_constants();
  for (const ConstantPointer& fallback : model.defaults) {
    defaults.push_back(fallback ? store.load(*fallback, has_device ? Side::device : Side::host)
                                : Tensor());
  }

  // This closes the model's files, and frees what only the passes needed.
  model.defaults.clear();
  for (Value& value : model.values) {
    value.constant = nullptr;
  }
}

}  // namespace tare::internal
