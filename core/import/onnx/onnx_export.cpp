#include "core/import/onnx/onnx_export.h"

#include <limits>
#include <set>

#include "core/import/onnx/onnx_outline.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr int64_t ir_version = 10;

void fill(tare_onnx::Tensor& proto, const NamedTensor& named) {
  const auto& [name, tensor] = named;
  TARE_CHECK_SUPPORTED(
      tensor.byte_count() < std::numeric_limits<int32_t>::max() - name.size() - 256,
      "'{}' is {}, and an ONNX file holds less than 2 GiB", name, describe(tensor));
  proto.set_name(name);
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(stored_form(tensor));
}

void fill(tare_onnx::ValueInfo& proto, const Port& port) {
  proto.set_name(port.name);
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(port.type));
  auto& shape = *type.mutable_shape();
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
    shape.add_dim()->set_dim_value(dimension.size.value_or(-1));
  }
}

void fill(tare_onnx::Attribute& proto, const Attribute& attribute, const TensorFactory& memory) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    proto.set_type(attribute_type::integer);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<float>(&attribute)) {
    proto.set_type(attribute_type::number);
    proto.set_f(*number);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    proto.set_type(attribute_type::text);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Integers>(&attribute)) {
    proto.set_type(attribute_type::integers);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* numbers = std::get_if<Floats>(&attribute)) {
    proto.set_type(attribute_type::numbers);
    proto.mutable_floats()->Add(numbers->begin(), numbers->end());
  } else if (const auto* texts = std::get_if<Strings>(&attribute)) {
    proto.set_type(attribute_type::texts);
    proto.mutable_strings()->Add(texts->begin(), texts->end());
  } else {
    proto.set_type(attribute_type::tensor);
    fill(*proto.mutable_t(), {"", std::get<ConstantPointer>(attribute)->load(memory)});
  }
}

}  // namespace

std::string export_onnx_tensor(const NamedTensor& tensor) {
  tare_onnx::Tensor proto;
  fill(proto, tensor);
  return proto.SerializeAsString();
}

std::string export_onnx(const Model& model, const TensorFactory& memory) {
  tare_onnx::Model proto;
  proto.set_ir_version(ir_version);
  proto.set_producer_name("tare");
  proto.set_producer_version(TARE_VERSION);
  proto.add_opset_import()->set_version(model.opset);
  tare_onnx::Graph& graph = *proto.mutable_graph();
  graph.set_name("reduced");
  for (const Port& port : model.inputs) {
    fill(*graph.add_input(), port);
  }
  for (const Port& port : model.outputs) {
    fill(*graph.add_output(), port);
  }

  const auto name_of_value = [&](ValueId id) {
    return id == no_value ? "" : model.values[id].name;
  };
  std::set<ValueId> written;
  for (const Node& node : model.graph.nodes) {
    tare_onnx::Node& node_proto = *graph.add_node();
    node_proto.set_name(node.name);
    const size_t dot = node.op.rfind('.');
    node_proto.set_op_type(node.op.substr(dot + 1));
    if (dot != std::string::npos) {
      node_proto.set_domain(node.op.substr(0, dot));
      tare_onnx::OperatorSet& set = *proto.add_opset_import();
      set.set_domain(node_proto.domain());
      set.set_version(1);
    }
    for (const ValueId id : node.inputs) {
      node_proto.add_input(name_of_value(id));
      if (model.constant(id) && written.insert(id).second) {
        fill(*graph.add_initializer(), {name_of_value(id), model.constant(id)->load(memory)});
      }
    }
    for (const ValueId id : node.outputs) {
      node_proto.add_output(name_of_value(id));
    }
    for (const auto& [key, attribute] : node.attributes) {
      tare_onnx::Attribute& attribute_proto = *node_proto.add_attribute();
      attribute_proto.set_name(key);
      fill(attribute_proto, attribute, memory);
    }
  }
  std::string bytes;
  TARE_CHECK_SUPPORTED(
      proto.ByteSizeLong() < std::numeric_limits<int32_t>::max() && proto.SerializeToString(&bytes),
      "an ONNX file holds less than 2 GiB");
  return bytes;
}

}  // namespace tare::internal
