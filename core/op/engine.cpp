#include "core/op/engine.h"

#include <algorithm>
#include <map>

#include "core/base/fork.h"
#include "core/base/priority_registry.h"

namespace tare::internal {
namespace {

using Registry = PriorityRegistry<std::shared_ptr<const Engine>, EngineRequest>;

struct EngineTable {
  Mutex mutex;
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

/// The node's T, or the type of one of its 16-bit inputs, if the engine lists others only.
std::optional<DataType> unlisted_type(const Engine& engine, const Model& model, const Node& node) {
  if (engine.types.empty()) {
    return std::nullopt;
  }
  const auto is_listed = [&](DataType type) { return std::ranges::count(engine.types, type) > 0; };
  if (const DataType type = main_type(model, node); !is_listed(type)) {
    return type;
  }
  for (const ValueId id : node.inputs) {
    if (is_half(model, id) && !is_listed(model.values[id].type)) {
      return model.values[id].type;
    }
  }
  return std::nullopt;
}

Refusal refusal_of(const Engine& engine, const EngineRequest& request) {
  if (!engine.is_external && schema_of(request.node).is_external) {
    return "the operator has been defined anew";
  }
  if (const std::optional<DataType> type = unlisted_type(engine, request.model, request.node)) {
    return fmt::format("takes {}, not {}", join(engine.types, name_of), name_of(*type));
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

EngineBuilder& EngineBuilder::refines(std::string rival, std::string name) {
  engine_.refines = std::move(rival);
  return named(std::move(name), 0);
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

EngineBuilder& EngineBuilder::chains(const ChainEngine& chain_engine) {
  engine_.chains = &chain_engine;
  return *this;
}

EngineBuilder& EngineBuilder::mixes_floats() {
  engine_.mixes_floats = true;
  return *this;
}

EngineBuilder& EngineBuilder::only_unrounded() {
  engine_.only_unrounded = true;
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
    return shared->refines.empty() ? refusal_of(*shared, request)
                                   : "only refines " + shared->refines;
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

std::shared_ptr<const Engine> find_engine(const EngineRequest& request, DeviceKind device,
                                          std::span<const std::string> preferred) {
  EngineRequest by_name = request;
  by_name.named = true;
  for (const std::string& name : preferred) {
    for (const auto& engine : engines_for(request.node.op, device)) {
      if (engine->name == name && !refusal_of(*engine, by_name)) {
        return engine;
      }
    }
  }
  const std::vector<Registry::Verdict> verdicts =
      registry(request.node.op, device).explain(request);
  const auto winner = std::ranges::find(verdicts, true, &Registry::Verdict::selected);
  if (winner == verdicts.end()) {
    return nullptr;
  }
  const auto refinement = std::ranges::find_if(verdicts, [&](const Registry::Verdict& verdict) {
    return verdict.entry->factory->refines == winner->entry->name &&
           !refusal_of(*verdict.entry->factory, request);
  });
  return (refinement != verdicts.end() ? refinement : winner)->entry->factory;
}

std::shared_ptr<const Engine> select_engine(const EngineRequest& request, DeviceKind device,
                                            std::span<const std::string> preferred) {
  if (auto engine = find_engine(request, device, preferred)) {
    return engine;
  }
  // A node that was kept whole has no fallback left, whatever its shape or the memory limit.
  if (auto engine = find_engine({request.model, request.node, std::nullopt, true}, device)) {
    return engine;
  }
  return device == DeviceKind::cpu ? registry(request.node.op, device).select(request)->factory
                                   : select_engine(request, DeviceKind::cpu, preferred);
}

std::shared_ptr<const Engine> find_plain_engine(const Model& model, const Node& node) {
  const auto engine =
      find_engine({model, node}, DeviceKind::cpu, std::array{std::string(plain_engine)});
  return engine && engine->reads != Reads::channels_last ? engine : nullptr;
}

std::shared_ptr<const Engine> select_plain_engine(const Model& model, const Node& node) {
  auto engine = find_plain_engine(model, node);
  TARE_CHECK_SUPPORTED(engine != nullptr, "no plain engine of the CPU takes it in {}",
                       name_of(main_type(model, node)));
  return engine;
}

bool is_half(const Model& model, ValueId id) {
  return id != no_value && is_half(model.values[id].type);
}

DataType main_type(const Model& model, const Node& node) {
  const Schema& schema = schema_of(node);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (schema.has_main_type(index) && node.inputs[index] != no_value) {
      return model.values[node.inputs[index]].type;
    }
  }
  return node.has_output(0) ? model.values[node.outputs[0]].type : DataType::undefined;
}

}  // namespace tare::internal
