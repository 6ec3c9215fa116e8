#include "core/api/c_operators.h"

#include <algorithm>
#include <list>

#include "core/api/c_boundary.h"
#include "core/base/check.h"
#include "core/base/device_kinds.h"
#include "core/tensor/element_types.h"
#include "tare/op.h"

namespace tare::internal {
namespace {

static_assert(TARE_OP_MAX_RANK == Shape::max_rank);

/// Points into the NodeInfo that it is made from.
class CNode {
 public:
  explicit CNode(const NodeInfo& info) {
    for (const auto& [name, value] : info.attributes) {
      attributes_.push_back({.name = name.c_str()});
      std::visit([this](const auto& held) { point_to(held); }, value);
    }
    node_ = {info.name.c_str(), info.opset, attributes_.size(), attributes_.data()};
  }
  CNode(const CNode&) = delete;
  CNode& operator=(const CNode&) = delete;

  const tare_node* get() const { return &node_; }

 private:
  template <typename T>
  void point_to(const T& value) {
    fill(std::span(&value, 1));
  }
  template <typename T>
  void point_to(const std::vector<T>& values) {
    fill(std::span(values));
  }

  template <typename T>
  void fill(std::span<const T> values) {
    tare_attribute& attribute = attributes_.back();
    attribute.count = values.size();
    if constexpr (std::is_same_v<T, int64_t>) {
      attribute.integers = values.data();
    } else if constexpr (std::is_same_v<T, float>) {
      attribute.floats = values.data();
    } else {
      std::vector<const char*>& pointers = strings_.emplace_back(values.size());
      std::ranges::transform(values, pointers.begin(), [](const T& text) { return text.c_str(); });
      attribute.strings = pointers.data();
    }
  }

  std::vector<tare_attribute> attributes_;
  std::list<std::vector<const char*>> strings_;
  tare_node node_{};
};

std::vector<tare_operand> to_c(std::span<const Tensor> tensors) {
  std::vector<tare_operand> operands;
  for (const Tensor& tensor : tensors) {
    operands.push_back({const_cast<void*>(tensor.data()),
                        static_cast<int32_t>(tensor.type()),
                        tensor.shape().rank(),
                        {}});
    std::ranges::copy(tensor.shape(), std::begin(operands.back().shape));
  }
  return operands;
}

std::vector<int32_t> to_c(std::span<const DataType> types) {
  std::vector<int32_t> numbers(types.size());
  std::ranges::transform(types, numbers.begin(),
                         [](DataType type) { return static_cast<int32_t>(type); });
  return numbers;
}

void expect_success(const char* failure, ErrorCode code) {
  if (failure != nullptr) {
    fail(code, "{}", failure);
  }
}

class CKernel final : public CustomKernel {
 public:
  CKernel(const tare_kernel& table, const NodeInfo& node) : table_(table), state_(table.context) {
    if (table.create != nullptr) {
      expect_success(table.create(table.context, CNode(node).get(), &state_),
                     ErrorCode::unsupported);
    }
  }
  CKernel(const CKernel&) = delete;
  CKernel& operator=(const CKernel&) = delete;

  ~CKernel() override {
    if (table_.destroy != nullptr) {
      table_.destroy(state_);
    }
  }

  uint64_t scratch_bytes(std::span<const Tensor> inputs) const override {
    return table_.scratch_bytes != nullptr
               ? table_.scratch_bytes(state_, inputs.size(), to_c(inputs).data())
               : 0;
  }

  void run(const KernelCall& call) const override {
    const std::vector<tare_operand> inputs = to_c(call.inputs);
    const std::vector<tare_operand> outputs = to_c(call.outputs);
    const tare_kernel_call converted{inputs.size(),  inputs.data(),       outputs.size(),
                                     outputs.data(), call.scratch.data(), call.stream};
    expect_success(table_.run(state_, &converted), ErrorCode::invalid_argument);
  }

 private:
  tare_kernel table_;
  void* state_;
};

std::vector<DataType> output_types(const tare_operator& table, const NodeInfo& node,
                                   std::span<const DataType> inputs) {
  const std::vector<int32_t> given = to_c(inputs);
  std::vector<int32_t> numbers(table.outputs, given[0]);
  expect_success(table.output_types(table.context, CNode(node).get(), given.size(), given.data(),
                                    numbers.data()),
                 ErrorCode::unsupported);
  std::vector<DataType> types(numbers.size());
  std::ranges::transform(numbers, types.begin(), data_type_from_onnx);
  return types;
}

std::vector<Shape> output_shapes(const tare_operator& table, const NodeInfo& node,
                                 std::span<const Tensor> inputs) {
  const std::vector<tare_operand> given = to_c(inputs);
  std::vector<tare_operand> outputs(table.outputs, given[0]);
  expect_success(table.output_shapes(table.context, CNode(node).get(), given.size(), given.data(),
                                     outputs.data()),
                 ErrorCode::invalid_argument);
  std::vector<Shape> shapes;
  for (const tare_operand& output : outputs) {
    TARE_CHECK_AS(internal, output.rank >= 0 && output.rank <= Shape::max_rank,
                  "its definition gives an output {} axes", output.rank);
    shapes.emplace_back(std::span<const int64_t>(output.shape).first(output.rank));
  }
  return shapes;
}

}  // namespace

Registration register_c_operator(const tare_operator* given) {
  const tare_operator table = read_table(given, "operator");
  TARE_CHECK(table.op != nullptr, "an operator needs a name");
  OperatorDefinition definition{table.op, table.since, table.required_inputs, table.optional_inputs,
                                table.outputs};
  for (size_t index = 0; index < 8 * sizeof table.shape_inputs; ++index) {
    if ((table.shape_inputs >> index & 1U) != 0) {
      definition.shape_inputs.push_back(index);
    }
  }
  if (table.output_types != nullptr) {
    definition.output_types = std::bind_front(output_types, table);
  }
  if (table.output_shapes != nullptr) {
    definition.output_shapes = std::bind_front(output_shapes, table);
  }
  return register_operator(definition);
}

Registration register_c_kernel(const tare_kernel* given) {
  const tare_kernel table = read_table(given, "kernel");
  TARE_CHECK(table.op != nullptr && table.name != nullptr && table.run != nullptr,
             "a kernel needs an operator, a name and run");
  TARE_CHECK(table.device == TARE_ON_CPU || table.device == TARE_ON_CUDA,
             "kernel '{}' is for the unknown device {}", table.name, table.device);
  const auto refusal = [table](const NodeInfo& node,
                               std::span<const DataType> types) -> std::optional<std::string> {
    const char* reason = table.refusal != nullptr ? table.refusal(table.context, CNode(node).get(),
                                                                  types.size(), to_c(types).data())
                                                  : nullptr;
    return reason != nullptr ? std::optional(reason) : std::nullopt;
  };
  return register_kernel(
      {table.op, table.name, table.device == TARE_ON_CPU ? DeviceKind::cpu : gpu_kind,
       table.priority,
       [table](const NodeInfo& node) { return std::make_unique<CKernel>(table, node); }, refusal,
       (table.flags & TARE_KERNEL_CAPTURABLE) != 0});
}

}  // namespace tare::internal
