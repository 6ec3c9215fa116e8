// Prints the table of docs/operators.md from the registries. It needs the CUDA back end, and no
// GPU.
#include <algorithm>
#include <map>

#include "core/base/join.h"
#include "core/device/backend.h"
#include "core/op/engine.h"

namespace tare::internal {
namespace {

std::string describe_types(const std::vector<DataType>& types) {
  const auto are = [&](const auto& list) { return std::ranges::is_permutation(types, list); };
  if (types.empty()) {
    return "any";
  }
  if (are(NumberTypes::values) || are(IntegerTypes::values)) {
    return are(NumberTypes::values) ? "numbers" : "integers";
  }
  return are(NumberOrBooleanTypes::values) ? "numbers, bool" : join(types, name_of);
}

std::string describe_support(const Schema& schema, DeviceKind device) {
  if (!schema.allows_kernel()) {
    return schema.is_view ? "view" : "expanded";
  }
  if (std::ranges::any_of(engines_for(schema.op, DeviceKind::cpu), &Engine::works_anywhere)) {
    return "any";
  }
  const auto engines = engines_for(schema.op, device);
  if (engines.empty()) {
    return schema.needs_kernel() ? "on the CPU" : "expanded";
  }
  std::vector<DataType> types;
  for (const auto& engine : engines) {
    std::ranges::copy_if(engine->types, std::back_inserter(types),
                         [&](DataType type) { return std::ranges::count(types, type) == 0; });
  }
  if (std::ranges::any_of(engines, [](const auto& engine) { return engine->types.empty(); })) {
    types.clear();
  }
  const auto quoted_name = [](const auto& engine) { return "`" + engine->name + "`"; };
  return describe_types(types) +
         (engines.size() > 1 ? " (" + join(engines, quoted_name) + ")" : "") +
         (schema.needs_kernel() ? "" : ", or expanded");
}

void print_table() {
  load_backend(DeviceKind::cuda);
  std::map<std::string, std::vector<const Schema*>> by_op;
  for (const Schema* schema : all_schemas()) {
    if (schema->op.find('.') == std::string::npos || schema->op.starts_with("com.microsoft.")) {
      by_op[schema->op].push_back(schema);
    }
  }
  fmt::print("| Operator | From opset | CPU | CUDA |\n| --- | --- | --- | --- |\n");
  for (const auto& [op, versions] : by_op) {
    fmt::print("| {} | {} | {} | {} |\n", op, versions.front()->first_opset,
               describe_support(*versions.back(), DeviceKind::cpu),
               describe_support(*versions.back(), DeviceKind::cuda));
  }
}

}  // namespace
}  // namespace tare::internal

int main() try {
  tare::internal::print_table();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
