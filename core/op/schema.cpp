#include "core/op/schema.h"

#include <algorithm>
#include <list>
#include <map>
#include <tuple>
#include <unordered_map>

#include "core/base/fork.h"

namespace tare::internal {
namespace {

struct SchemaTable {
  Mutex mutex;
  std::unordered_map<std::string, std::map<int64_t, Schema>> by_op;
  std::list<Schema> external;
  /// Sessions may still point to a schema that has been unregistered.
  std::list<Schema> retired;
};

SchemaTable& table() {
  // Never destroyed, since a user's registration may be a static object that was made earlier.
  static SchemaTable& schemas = *std::make_unique<SchemaTable>().release();
  return schemas;
}

const Schema* find_external(const Node& node) {
  const Schema* newest = nullptr;
  for (const Schema& schema : table().external) {
    if (schema.op == node.op && schema.first_opset <= node.opset &&
        (newest == nullptr || schema.first_opset > newest->first_opset)) {
      newest = &schema;
    }
  }
  const auto is_twin = [&](const Schema& schema) {
    return &schema != newest && schema.op == node.op && schema.first_opset == newest->first_opset;
  };
  TARE_CHECK(newest == nullptr || std::ranges::none_of(table().external, is_twin),
             "the operator {} is registered twice for opset {}", node.op, newest->first_opset);
  return newest;
}

}  // namespace

SchemaBuilder::SchemaBuilder(std::string op) { schema_.op = std::move(op); }

SchemaBuilder& SchemaBuilder::since(int64_t opset) {
  schema_.first_opset = opset;
  return *this;
}

SchemaBuilder& SchemaBuilder::input(std::string name, unsigned flags) {
  schema_.inputs.push_back({std::move(name), flags});
  return *this;
}

SchemaBuilder& SchemaBuilder::outputs(std::vector<DataType> types, size_t required) {
  schema_.output_types = std::move(types);
  schema_.required_outputs = required;
  return *this;
}

SchemaBuilder& SchemaBuilder::repeated_outputs() {
  schema_.repeated_outputs = true;
  return *this;
}

SchemaBuilder& SchemaBuilder::bodies(size_t count) {
  schema_.body_count = count;
  return *this;
}

SchemaBuilder& SchemaBuilder::types(TypeRule rule) {
  schema_.type_rule = std::move(rule);
  return *this;
}

SchemaBuilder& SchemaBuilder::shape(Shape (*rule)(const Node&, Inputs)) {
  return shapes([rule](const Node& node, Inputs inputs, std::span<Shape> outputs) {
    std::ranges::fill(outputs, rule(node, inputs));
  });
}

SchemaBuilder& SchemaBuilder::shapes(ShapeRule rule) {
  schema_.shape_rule = std::move(rule);
  return *this;
}

SchemaBuilder& SchemaBuilder::reaches(ReachRule rule) {
  schema_.reach_rule = rule;
  return *this;
}

SchemaBuilder& SchemaBuilder::at_most(ShapeRule rule) {
  schema_.bound_rule = std::move(rule);
  return *this;
}

SchemaBuilder& SchemaBuilder::permutes(decltype(Schema::axis_order) axis_order) {
  schema_.axis_order = axis_order;
  return *this;
}

SchemaBuilder& SchemaBuilder::no_op_if(decltype(Schema::keeps_order) keeps_order) {
  schema_.keeps_order = keeps_order;
  return *this;
}

SchemaBuilder& SchemaBuilder::view() {
  schema_.is_view = true;
  return *this;
}

SchemaBuilder& SchemaBuilder::expands(Expansion expansion) {
  schema_.expansion = expansion;
  return *this;
}

SchemaBuilder& SchemaBuilder::canonicalises(Expansion canonicalisation) {
  schema_.canonicalisation = canonicalisation;
  return *this;
}

SchemaBuilder& SchemaBuilder::keeps_halves() {
  schema_.keeps_halves = true;
  return *this;
}

SchemaBuilder& SchemaBuilder::random() {
  schema_.is_random = true;
  return *this;
}

SchemaBuilder& SchemaBuilder::attributes_of_type(size_t type,
                                                 std::initializer_list<const char*> names) {
  for (const char* name : names) {
    schema_.attribute_types.emplace_back(name, type);
  }
  return *this;
}

SchemaRegistration::SchemaRegistration(const SchemaBuilder& builder) {
  const Schema& schema = builder.schema();
  const std::scoped_lock lock(table().mutex);
  table().by_op[schema.op].emplace(schema.first_opset, schema);
}

Registration register_external_schema(Schema schema) {
  schema.is_external = true;
  std::unique_lock lock(table().mutex);
  const auto place = table().external.insert(table().external.end(), std::move(schema));
  lock.unlock();
  return Registration(std::shared_ptr<void>(nullptr, [place](void*) {
    const std::scoped_lock removal(table().mutex);
    table().retired.splice(table().retired.end(), table().external, place);
  }));
}

const Schema* find_schema(const Node& node) {
  const std::scoped_lock lock(table().mutex);
  if (const Schema* external = find_external(node)) {
    return external;
  }
  const auto versions = table().by_op.find(node.op);
  if (versions == table().by_op.end()) {
    return nullptr;
  }
  const auto later = versions->second.upper_bound(node.opset);
  return later == versions->second.begin() ? nullptr : &std::prev(later)->second;
}

const Schema& schema_of(const Node& node) {
  const Schema* schema = find_schema(node);
  TARE_CHECK_SUPPORTED(schema != nullptr, "tare has no operator {} at opset {}", node.op,
                       node.opset);
  return *schema;
}

std::vector<const Schema*> all_schemas() {
  const std::scoped_lock lock(table().mutex);
  std::vector<const Schema*> schemas;
  for (const auto& [op, versions] : table().by_op) {
    for (const auto& [opset, schema] : versions) {
      schemas.push_back(&schema);
    }
  }
  std::ranges::sort(schemas, {},
                    [](const Schema* schema) { return std::tie(schema->op, schema->first_opset); });
  return schemas;
}

Shape same_as_input(const Node& /*node*/, Inputs inputs) { return inputs[0].shape(); }

}  // namespace tare::internal
