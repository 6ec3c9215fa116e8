#include "core/import/onnx/onnx_ports.h"

#include <algorithm>
#include <utility>

#include "core/graph/containers.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// The outline leaves nested types as bytes, so nothing has limited their size yet.
template <typename Message>
Message parse_type(const std::string& bytes) {
  constexpr size_t most_bytes = size_t{1} << 16U;
  Message message;
  TARE_CHECK_MODEL(bytes.size() <= most_bytes && message.ParseFromString(bytes),
                   "its type is damaged");
  return message;
}

void read_type(const tare_onnx::Type& type, Port& port) {
  if (type.has_optional_type() || type.has_sequence_type()) {
    const bool is_optional = type.has_optional_type();
    TARE_CHECK_SUPPORTED(!port.is_sequence && !(port.is_optional && is_optional),
                         "a sequence may hold only tensors, and an optional no other optional");
    (is_optional ? port.is_optional : port.is_sequence) = true;
    const std::string& bytes = is_optional ? type.optional_type() : type.sequence_type();
    read_type(parse_type<tare_onnx::ContainerType>(bytes).elem_type(), port);
    return;
  }
  TARE_CHECK_SUPPORTED(!type.has_map_type() && !type.has_sparse_tensor_type(),
                       "maps and sparse tensors are not supported");
  if (type.tensor_type().elem_type() != 0) {
    port.type = data_type_from_onnx(type.tensor_type().elem_type());
  }
  if (type.tensor_type().has_shape()) {
    port.shape.emplace();
    for (const tare_onnx::Dimension& dimension : type.tensor_type().shape().dim()) {
      // Some converters write -1 for a free size.
      const bool fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;
      port.shape->push_back(
          {fixed ? std::optional(dimension.dim_value()) : std::nullopt, dimension.dim_param()});
    }
  }
}

Node edge_node(std::string op, const Port& port) {
  return {.name = port.name,
          .op = std::move(op),
          .opset = 1,
          .attributes = {{"optional", int64_t{port.is_optional}}}};
}

/// Adds the two ports of a sequence, and gives their values.
std::vector<ValueId> add_flat_ports(Model& model, Port port, std::vector<Port>& ports) {
  port.shape = {{{{}, "elements"}}};
  const Port shapes = shapes_port(port);
  ports.insert(ports.end(), {port, shapes});
  return {model.add_value({.name = port.name + ":elements", .type = port.type}),
          model.add_value({.name = shapes.name, .type = shapes.type})};
}

void flatten_inputs(Model& model) {
  Graph& graph = model.graph;
  const std::vector<ValueId> values = std::exchange(graph.inputs, {});
  const std::vector<ConstantPointer> defaults = std::exchange(model.defaults, {});
  std::vector<Node> nodes;
  for (size_t index = 0; Port & port : std::exchange(model.inputs, {})) {
    const ValueId id = values[index];
    ConstantPointer& fallback = model.defaults.emplace_back(defaults[index++]);
    TARE_CHECK_MODEL(!port.is_sequence || !fallback,
                     "the input '{}' is a sequence, and its initializer a tensor", port.name);
    if (port.is_optional && !fallback) {
      fallback = make_constant(placeholder(port.type, shape_of_nothing()));
      port.has_default = true;
    }
    if (!port.is_sequence) {
      graph.inputs.push_back(id);
      model.inputs.push_back(std::move(port));
      continue;
    }
    Node& node = nodes.emplace_back(edge_node("tare.UnflattenSequence", port));
    node.inputs = add_flat_ports(model, port, model.inputs);
    node.outputs = {id};
    graph.inputs.insert(graph.inputs.end(), node.inputs.begin(), node.inputs.end());
    model.defaults.push_back(port.is_optional ? make_constant(placeholder(DataType::int64, {0, 0}))
                                              : nullptr);
  }
  graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
}

void flatten_outputs(Model& model) {
  Graph& graph = model.graph;
  const std::vector<ValueId> values = std::exchange(graph.outputs, {});
  for (size_t index = 0; Port & port : std::exchange(model.outputs, {})) {
    const ValueId id = values[index++];
    if (!port.is_sequence) {
      graph.outputs.push_back(id);
      model.outputs.push_back(std::move(port));
      continue;
    }
    Node& node = graph.nodes.emplace_back(edge_node("tare.FlattenSequence", port));
    node.inputs = {id};
    node.outputs = add_flat_ports(model, port, model.outputs);
    graph.outputs.insert(graph.outputs.end(), node.outputs.begin(), node.outputs.end());
  }
  graph.declared_shapes.resize(graph.outputs.size());
}

void refuse_taken_names(std::span<const Port> ports) {
  for (const Port& port : ports) {
    TARE_CHECK_SUPPORTED(
        !port.is_sequence || std::ranges::count(ports, shapes_port(port).name, &Port::name) == 0,
        "the sequence '{}' needs the name '{}' for its shapes, and the model has taken that",
        port.name, shapes_port(port).name);
  }
}

}  // namespace

Port read_port(const tare_onnx::ValueInfo& info) {
  Port port{.name = info.name()};
  try {
    read_type(info.type(), port);
  } catch (...) {
    rethrow_within(fmt::format("value '{}'", port.name));
  }
  return port;
}

Integers read_type_attribute(const std::string& bytes) {
  Port port;
  read_type(parse_type<tare_onnx::Type>(bytes), port);
  return {static_cast<int64_t>(port.type), int64_t{port.is_sequence}};
}

void flatten_ports(Model& model) {
  refuse_taken_names(model.inputs);
  refuse_taken_names(model.outputs);
  flatten_inputs(model);
  flatten_outputs(model);
}

}  // namespace tare::internal
