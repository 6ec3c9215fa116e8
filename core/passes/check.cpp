#include "core/passes/check.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/op/engine.h"
#include "core/passes/widen.h"

namespace tare::internal {
namespace {

bool has_kernel(std::string_view op, DeviceKind device) {
  return !engines_for(op, device).empty() ||
         std::ranges::any_of(engines_for(op, DeviceKind::cpu), &Engine::works_anywhere);
}

void check_attributes(const Node& node, const Schema& schema) {
  constexpr std::array kinds{"an integer",         "a float",          "a string",
                             "a list of integers", "a list of floats", "a tensor",
                             "a list of strings"};
  for (const auto& [name, value] : node.attributes) {
    if (schema.is_external) {
      continue;
    }
    const auto known =
        std::ranges::find(schema.attribute_types, name, &std::pair<std::string, size_t>::first);
    TARE_CHECK_SUPPORTED(known != schema.attribute_types.end(),
                         "the attribute '{}' is not supported at opset {}", name, node.opset);
    TARE_CHECK_MODEL(known->second == value.index(), "expected the attribute '{}' to be {}", name,
                     kinds[known->second]);
  }
  TARE_CHECK_MODEL(node.bodies.size() == schema.body_count,
                   "expected {} nested graphs, but it has {}", schema.body_count,
                   node.bodies.size());
}

void check_input_count(const Node& node, const Schema& schema) {
  const bool repeats = !schema.inputs.empty() && (schema.inputs.back().flags & is::repeated) != 0;
  TARE_CHECK_MODEL(repeats || node.inputs.size() <= schema.inputs.size(),
                   "expected at most {} inputs at opset {}, but it has {}", schema.inputs.size(),
                   node.opset, node.inputs.size());
  for (size_t index = 0; index < std::max(node.inputs.size(), schema.inputs.size()); ++index) {
    TARE_CHECK_MODEL(
        node.input(index) != no_value || (schema.input_flags(index) & is::optional) != 0,
        "the input '{}' is missing", schema.inputs[std::min(index, schema.inputs.size() - 1)].name);
  }
}

void check_input_types(const Model& model, const Node& node, const Schema& schema) {
  const DataType main = main_type(model, node);
  // Widening makes float32 of them all.
  const auto agree_once_widened = [&](DataType type) {
    constexpr std::array floats{DataType::float16, DataType::bfloat16, DataType::float32};
    return std::ranges::count(floats, type) > 0 && std::ranges::count(floats, main) > 0 &&
           computes_with_halves(model, node, schema);
  };
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == no_value) {
      continue;
    }
    const Value& value = model.values[node.inputs[index]];
    const auto expect = [&](bool fits, std::string_view expected) {
      TARE_CHECK_MODEL(fits, "expected the input '{}' to be {}, but it is {}", value.name, expected,
                       name_of(value.type));
    };
    if (schema.has_main_type(index)) {
      expect(value.type == main || agree_once_widened(value.type), name_of(main));
    } else if ((schema.input_flags(index) & is::index) != 0) {
      expect(value.type == DataType::int64 || value.type == DataType::int32, "int64 or int32");
    } else if ((schema.input_flags(index) & is::boolean) != 0) {
      expect(value.type == DataType::boolean, "bool");
    }
  }
}

/// An output that must be made but has no name gets a value of its own.
void check_outputs(Model& model, Node& node, const Schema& schema) {
  const size_t required = schema.repeated_outputs ? node.outputs.size() : schema.required_outputs;
  while (node.outputs.size() > required && node.outputs.back() == no_value) {
    node.outputs.pop_back();
  }
  if (schema.is_external && node.outputs.size() < required) {
    node.outputs.resize(required, no_value);
  }
  TARE_CHECK_MODEL(node.outputs.size() >= std::max<size_t>(required, 1), "it has too few outputs");
  TARE_CHECK_SUPPORTED(schema.repeated_outputs || node.outputs.size() <= schema.output_types.size(),
                       "it has {} outputs, and tare gives {}", node.outputs.size(),
                       schema.output_types.size());
  for (size_t index = 0; index < required; ++index) {
    if (node.outputs[index] == no_value) {
      node.outputs[index] = model.add_value({.name = fmt::format("{}:{}", node.name, index)});
    }
  }
}

/// In order, so that the types of each node's inputs are known.
void check_graph(Model& model, Graph& graph) {
  for (Node& node : graph.nodes) {
    check_node(model, node);
  }
}

void set_output_types(Model& model, Node& node, const Schema& schema) {
  if (schema.type_rule) {
    schema.type_rule(model, node, [&](const Graph& body) {
      check_graph(model, node.bodies[&body - node.bodies.data()]);
    });
    return;
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const DataType type = schema.output_types[schema.repeated_outputs ? 0 : index];
    if (node.has_output(index)) {
      model.values[node.outputs[index]].type =
          type == DataType::undefined ? main_type(model, node) : type;
    }
  }
}

/// A user's kernel that could never be called is an error, and not dropped in silence.
void refuse_unreachable_kernels(const Model& model) {
  std::set<std::string_view> seen;
  for_each_node(model.graph, [&](const Node& node) {
    if (!seen.insert(node.op).second ||
        schema_of({.op = node.op, .opset = std::numeric_limits<int64_t>::max()}).allows_kernel()) {
      return;
    }
    TARE_CHECK(!has_external_engine(node.op),
               "{}: tare runs {} with no kernel of its own, so a kernel for it needs a "
               "definition too; register the operator",
               node.label(), node.op);
  });
}

}  // namespace

std::vector<MissingOperator> missing_operators(const Model& model, DeviceKind device) {
  std::map<std::string, MissingOperator> by_op;
  for_each_node(model.graph, [&](const Node& node) {
    const Schema* schema = find_schema(node);
    if (schema == nullptr || (schema->needs_kernel() && !has_kernel(node.op, device))) {
      ++by_op.try_emplace(node.op, MissingOperator{node.op, node.opset, node.name})
            .first->second.count;
    }
  });
  std::vector<MissingOperator> missing;
  missing.reserve(by_op.size());
  for (const auto& [op, entry] : by_op) {
    missing.push_back(entry);
  }
  return missing;
}

void require_operators(const Model& model) {
  std::vector<MissingOperator> missing = missing_operators(model, DeviceKind::cpu);
  // A user's operator may have a kernel for an accelerator alone.
  std::erase_if(missing, [](const MissingOperator& entry) {
    return has_external_engine(entry.op) &&
           find_schema({.op = entry.op, .opset = entry.opset}) != nullptr;
  });
  const bool is_int8 = std::ranges::any_of(missing, [](const MissingOperator& entry) {
    return entry.op.find("caffe2.Int8") != std::string::npos;
  });
  const auto is_blocked = [](const MissingOperator& entry) {
    return entry.op.starts_with("com.microsoft.nchwc.");
  };
  const auto blocked = std::ranges::find_if(missing, is_blocked);
  TARE_CHECK_SUPPORTED(blocked == missing.end(),
                       "ONNX Runtime saved this model with its weights laid out for one processor "
                       "({}, node '{}'); use the original, or save it again with "
                       "graph_optimization_level = ORT_ENABLE_EXTENDED",
                       blocked->op, blocked->first_node);
  TARE_CHECK_SUPPORTED(missing.empty(), "{}the model uses operators that tare lacks: {}",
                       is_int8 ? "Caffe2's int8 models are not supported; " : "",
                       join(missing, [](const MissingOperator& entry) {
                         return fmt::format("{} at opset {} (node '{}')", entry.op, entry.opset,
                                            entry.first_node);
                       }));
}

void check_node(Model& model, Node& node) {
  try {
    const Schema& schema = schema_of(node);
    check_outputs(model, node, schema);
    check_attributes(node, schema);
    check_input_count(node, schema);
    check_input_types(model, node, schema);
    set_output_types(model, node, schema);
  } catch (...) {
    rethrow_within(node.label());
  }
}

void check_model(Model& model) {
  require_operators(model);
  refuse_unreachable_kernels(model);
  check_graph(model, model.graph);
  for (size_t index = 0; index < model.outputs.size(); ++index) {
    Port& port = model.outputs[index];
    const DataType type = model.values[model.graph.outputs[index]].type;
    TARE_CHECK_MODEL(port.type == DataType::undefined || port.type == type,
                     "the output '{}' is declared as {}, but computed as {}", port.name,
                     name_of(port.type), name_of(type));
    port.type = type;
  }
}

}  // namespace tare::internal
