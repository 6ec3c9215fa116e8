// Users' operators and kernels, as schemas and engines.
#include <algorithm>

#include "core/op/device_queue.h"
#include "core/op/engine.h"
#include "core/tensor/booleans.h"
#include "tare/op.h"

namespace tare {
namespace internal {
namespace {

NodeInfo info_of(const Node& node) {
  NodeInfo info{node.name, node.opset};
  for (const auto& item : node.attributes) {
    const auto copy = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, ConstantPointer> || std::is_same_v<T, std::monostate>) {
        fail(ErrorCode::unsupported, "the attribute '{}' is neither numbers nor text", item.first);
      } else {
        info.attributes.emplace(item.first, value);
      }
    };
    std::visit(copy, item.second);
  }
  return info;
}

std::vector<DataType> input_types(const Model& model, const Node& node) {
  std::vector<DataType> types;
  types.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    types.push_back(id != no_value ? model.values[id].type : DataType::undefined);
  }
  return types;
}

/// Nothing that a user keeps may hold on to a run's memory.
std::vector<Tensor> borrowed(Inputs inputs) {
  std::vector<Tensor> tensors(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    tensors[index] = inputs.has(index) ? borrow(inputs[index]) : Tensor();
  }
  return tensors;
}

class ExternalKernel final : public SimpleKernel {
 public:
  ExternalKernel(const KernelEntry& entry, const Node& node)
      : kernel_(entry.create(info_of(node))), is_on_device_(entry.device != DeviceKind::cpu) {
    TARE_CHECK_AS(internal, kernel_ != nullptr, "the kernel '{}' could not be made", entry.name);
  }

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<std::byte>(
        static_cast<int64_t>(kernel_->scratch_bytes(borrowed(shapes.inputs()))));
  }

  void run(KernelContext& context) const override {
    const std::vector<Tensor> inputs = borrowed(context.inputs());
    std::vector<Tensor> outputs(context.output_count());
    for (size_t index = 0; index < outputs.size(); ++index) {
      outputs[index] = borrow(context.output(index));
    }
    const uint64_t bytes = kernel_->scratch_bytes(inputs);
    kernel_->run({inputs,
                  outputs,
                  {context.scratch<std::byte>(static_cast<int64_t>(bytes)), bytes},
                  is_on_device_ ? context.host().device()->stream().handle() : nullptr});
    for (Tensor& output : outputs) {
      if (!is_on_device_) {
        normalise_booleans(output);
      } else if (output.type() == DataType::boolean) {
        context.host().device()->stream().copy_booleans(output.data(), output.byte_count(),
                                                        output.data());
      }
    }
  }

 private:
  std::unique_ptr<CustomKernel> kernel_;
  bool is_on_device_;
};

TypeRule type_rule_of(const OperatorDefinition& definition) {
  return [rule = definition.output_types, count = definition.outputs](
             Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
    const NodeInfo info = info_of(node);
    const std::vector<DataType> inputs = input_types(model, node);
    const std::vector<DataType> types = rule ? rule(info, inputs) : std::vector(count, inputs[0]);
    TARE_CHECK_AS(internal, types.size() == count, "its definition gives {} types for {} outputs",
                  types.size(), count);
    for (size_t index = 0; index < count; ++index) {
      model.values[node.outputs[index]].type =
          data_type_from_onnx(static_cast<int64_t>(types[index]));
    }
  };
}

ShapeRule shape_rule_of(const OperatorDefinition& definition) {
  return [rule = definition.output_shapes](const Node& node, Inputs inputs,
                                           std::span<Shape> outputs) {
    const std::vector<Shape> shapes = rule ? rule(info_of(node), borrowed(inputs))
                                           : std::vector(outputs.size(), inputs[0].shape());
    TARE_CHECK_AS(internal, shapes.size() == outputs.size(),
                  "its definition gives {} shapes for {} outputs", shapes.size(), outputs.size());
    std::ranges::copy(shapes, outputs.begin());
  };
}

/// tare's own steps, and the operators whose nested graphs it runs, are not for users to replace.
void check_operator_name(const std::string& op) {
  TARE_CHECK(!op.empty(), "an operator needs a name");
  TARE_CHECK(
      !op.starts_with("tare.") && op != "If" && op != "Loop" && op != "Scan" && op != "Constant",
      "the operator {} cannot be replaced", op);
}

}  // namespace
}  // namespace internal

Registration register_operator(const OperatorDefinition& definition) {
  namespace is = internal::is;
  constexpr size_t most_ports = 1024;
  internal::check_operator_name(definition.op);
  const size_t inputs = definition.required_inputs + definition.optional_inputs;
  TARE_CHECK(definition.required_inputs >= 1 && definition.outputs >= 1 &&
                 std::max({definition.required_inputs, definition.optional_inputs,
                           definition.outputs}) <= most_ports,
             "the operator {} needs 1 to {} inputs and outputs", definition.op, most_ports);
  internal::Schema schema{.op = definition.op,
                          .first_opset = definition.since,
                          .output_types = std::vector(definition.outputs, DataType::undefined),
                          .required_outputs = definition.outputs,
                          .type_rule = internal::type_rule_of(definition),
                          .shape_rule = internal::shape_rule_of(definition)};
  for (size_t index = 0; index < inputs; ++index) {
    schema.inputs.push_back({std::to_string(index), is::any_type});
    if (index >= definition.required_inputs) {
      schema.inputs.back().flags |= is::optional;
    }
  }
  for (const size_t index : definition.shape_inputs) {
    TARE_CHECK(index < inputs, "the operator {} has no input {}", definition.op, index);
    schema.inputs[index].flags |= is::shape_source;
  }
  return internal::register_external_schema(std::move(schema));
}

Registration register_kernel(KernelEntry entry) {
  internal::check_operator_name(entry.op);
  TARE_CHECK(!entry.name.empty() && entry.create, "a kernel for {} needs a name and `create`",
             entry.op);
  const auto shared = std::make_shared<const KernelEntry>(std::move(entry));
  const auto create = [shared](const internal::Node& node) {
    return std::make_unique<internal::ExternalKernel>(*shared, node);
  };
  const auto refusal = [shared](const internal::EngineRequest& request) {
    return shared->refusal ? shared->refusal(internal::info_of(request.node),
                                             internal::input_types(request.model, request.node))
                           : std::nullopt;
  };
  return internal::register_engine({.op = shared->op,
                                    .device = shared->device,
                                    .name = shared->name,
                                    .priority = shared->priority,
                                    .create = create,
                                    .refusal = refusal,
                                    .is_external = true,
                                    .is_capturable = shared->capturable});
}

}  // namespace tare
