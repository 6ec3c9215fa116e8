#include "core/plan/executable.h"

namespace tare::internal {

Executable::Executable(Model specialised, Device target, WeightStore& store, ThreadPool& threads,
                       const AllocatorStatistics& made)
    : model(std::move(specialised)), device(target) {
  const bool has_device = device.kind != DeviceKind::cpu;
  WeightLoader loader(model, store, threads, has_device);
  schedule = std::make_unique<Schedule>(model, model.graph, loader);
  constants = loader.take_constants();
  for (const ConstantPointer& fallback : model.defaults) {
    defaults.push_back(fallback ? loader.load(*fallback, has_device ? Side::device : Side::host)
                                : Tensor());
  }
  weights = {loader.take_list(), made};

  // This closes the model's files, and frees what only the passes needed.
  model.files.clear();
  model.defaults.clear();
  for (Value& value : model.values) {
    value.constant = nullptr;
  }
}

}  // namespace tare::internal
