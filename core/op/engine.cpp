#include "core/op/engine.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/base/priority_registry.h"

namespace tare::internal {
namespace {

using Registry = PriorityRegistry<std::shared_ptr<const Engine>, EngineRequest>;

struct EngineTable {
  std::mutex mutex;
  std::map<std::string, std::map<DeviceKind, Registry>> by_op;
};

EngineTable& engine_table() {
  static EngineTable engines;
  return engines;
}

Registry& registry(std::string_view op, DeviceKind device) {
  const std::scoped_lock lock(engine_table().mutex);
  return engine_table()
      .by_op[std::string(op)]
      .try_emplace(device, "engine", ErrorCode::unsupported)
      .first->second;
}

Refusal refusal_of(const Engine& engine, const EngineRequest& request) {
  if (!engine.is_external && schema_of(request.node).is_external) {
    return "the operator has been defined anew";
  }
  const DataType type = main_type(request.model, request.node);
  if (!engine.types.empty() && std::ranges::find(engine.types, type) == engine.types.end()) {
    return fmt::format("takes {}, not {}", join(engine.types, name_of), name_of(type));
  }
  return engine.refusal ? engine.refusal(request) : Refusal();
}

}  // namespace

EngineBuilder::EngineBuilder(std::string op, DeviceKind device, decltype(Engine::create) create)
    : engine_{.op = std::move(op), .device = device, .create = std::move(create)} {}

EngineBuilder& EngineBuilder::named(std::string name, int priority) {
  engine_.name = std::move(name);
  engine_.priority = priority;
  return *this;
}

EngineBuilder& EngineBuilder::types(std::span<const DataType> types) {
  engine_.types.assign(types.begin(), types.end());
  return *this;
}

EngineBuilder& EngineBuilder::unless(decltype(Engine::refusal) refusal) {
  engine_.refusal = std::move(refusal);
  return *this;
}

EngineBuilder& EngineBuilder::layouts(Reads reads, Writes writes) {
  engine_.reads = reads;
  engine_.writes = writes;
  return *this;
}

EngineBuilder& EngineBuilder::accepts(unsigned parts) {
  engine_.accepts = parts;
  return *this;
}

EngineBuilder& EngineBuilder::in_place(size_t leading_inputs) {
  engine_.in_place_inputs = leading_inputs;
  return *this;
}

EngineBuilder& EngineBuilder::packs(size_t input) {
  engine_.packed_inputs.push_back(input);
  return *this;
}

EngineBuilder& EngineBuilder::anywhere() {
  engine_.works_anywhere = true;
  return *this;
}

EngineRegistration::EngineRegistration(const EngineBuilder& builder)
    : registration_(register_engine(builder.engine())) {}

Registration register_engine(Engine engine) {
  const auto shared = std::make_shared<const Engine>(std::move(engine));
  const auto refusal = [shared](const EngineRequest& request) {
    return refusal_of(*shared, request);
  };
  return registry(shared->op, shared->device)
      .add({shared->name, shared->priority, shared, refusal});
}

std::vector<std::shared_ptr<const Engine>> engines_for(std::string_view op, DeviceKind device) {
  std::vector<std::shared_ptr<const Engine>> engines;
  for (const Registry::EntryPointer& entry : registry(op, device).entries()) {
    engines.push_back(entry->factory);
  }
  return engines;
}

std::vector<std::shared_ptr<const Engine>> engines_for(std::string_view op) {
  std::vector<std::shared_ptr<const Engine>> engines;
  const std::scoped_lock lock(engine_table().mutex);
  for (const auto& [device, of_device] : engine_table().by_op[std::string(op)]) {
    for (const Registry::EntryPointer& entry : of_device.entries()) {
      engines.push_back(entry->factory);
    }
  }
  return engines;
}

bool has_external_engine(std::string_view op) {
  return std::ranges::any_of(engines_for(op), &Engine::is_external);
}

std::shared_ptr<const Engine> select_engine(const EngineRequest& request, DeviceKind device,
                                            std::span<const std::string> preferred) {
  const auto can_serve = [&](const auto& engine) { return !refusal_of(*engine, request); };
  if (device != DeviceKind::cpu &&
      std::ranges::none_of(engines_for(request.node.op, device), can_serve)) {
    device = DeviceKind::cpu;
  }
  EngineRequest by_name = request;
  by_name.named = true;
  for (const std::string& name : preferred) {
    for (const auto& engine : engines_for(request.node.op, device)) {
      if (engine->name == name && !refusal_of(*engine, by_name)) {
        return engine;
      }
    }
  }
  return registry(request.node.op, device).select(request)->factory;
}

std::shared_ptr<const Engine> select_plain_engine(const Model& model, const Node& node) {
  return select_engine({model, node}, DeviceKind::cpu, std::array{std::string("plain")});
}

DataType main_type(const Model& model, const Node& node) {
  const Schema& schema = schema_of(node);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const bool flagged =
        (schema.input_flags(index) & (is::index | is::boolean | is::any_type)) != 0;
    if (!flagged && node.inputs[index] != no_value) {
      return model.values[node.inputs[index]].type;
    }
  }
  return node.has_output(0) ? model.values[node.outputs[0]].type : DataType::undefined;
}

}  // namespace tare::internal
