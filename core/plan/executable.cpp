#include "core/plan/executable.h"

#include "core/passes/shape_arithmetic.h"

namespace tare::internal {
namespace {

std::vector<std::string> find_cpu_fallbacks(const Model& model, Device target) {
  const std::set<const Node*> meant_for_the_host =
      is_delegate(target) ? find_shape_arithmetic(model) : std::set<const Node*>();
  std::vector<std::string> names;
  for_each_node(model.graph, [&](const Node& node) {
    if (node.engine && node.engine->device != target.kind && !node.engine->works_anywhere &&
        !meant_for_the_host.contains(&node) && node.op != "tare.Reorder") {
      names.push_back(node.name);
    }
  });
  return names;
}

}  // namespace

Executable::Executable(Model specialised, Device target, WeightStore& store, ThreadPool& threads,
                       const AllocatorStatistics& made)
    : model(std::move(specialised)),
      device(tensor_device(target)),
      delegate(store.delegate()),
      cpu_fallbacks(find_cpu_fallbacks(model, target)) {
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
