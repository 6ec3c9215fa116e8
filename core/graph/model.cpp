#include "core/graph/model.h"

#include <utility>

#include "core/base/check.h"
#include "core/base/join.h"

namespace tare::internal {

ValueId Model::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Model::add_constant(std::string name, ConstantPointer constant) {
  const DataType type = constant->type;
  return add_value({.name = std::move(name), .type = type, .constant = std::move(constant)});
}

std::string describe(const Port& port) {
  if (!port.shape) {
    return fmt::format("{} of any shape", name_of(port.type));
  }
  const std::string sizes = join(*port.shape, [](const Dimension& dimension) {
    if (dimension.size) {
      return std::to_string(*dimension.size);
    }
    return dimension.name.empty() ? "?" : dimension.name;
  });
  return fmt::format("{} [{}]", name_of(port.type), sizes);
}

std::optional<Shape> single_sample_shape(const Port& port) {
  if (!port.shape) {
    return std::nullopt;
  }
  Shape shape;
  for (const Dimension& dimension : *port.shape) {
    if (!dimension.size && shape.rank() > 0) {
      return std::nullopt;
    }
    shape.push_back(dimension.size.value_or(1));
  }
  return shape;
}

void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit) {
  visit(graph);
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) {
      for_each_graph(body, visit);
    }
  }
}

void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Graph& body : node.bodies) {
      for_each_node(body, visit);
    }
  }
}

void for_each_use(const Node& node, FunctionRef<void(ValueId)> visit) {
  const auto visit_present = [&](std::span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (id != no_value) {
        visit(id);
      }
    }
  };
  visit_present(node.inputs);
  visit_present(std::array{node.fusion.bias, node.fusion.residual});
  for (const Graph& body : node.bodies) {
    for (const Node& inner : body.nodes) {
      for_each_use(inner, visit);
    }
    visit_present(body.outputs);
  }
}

}  // namespace tare::internal
