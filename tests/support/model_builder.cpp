#include "tests/support/model_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tests/support/oracle.h"

namespace tare::internal {
namespace {

/// The upper quartile of the elements that are finite and not 0. The median would not do, since an
/// activation takes half of them to nearly nothing.
double typical_size(std::span<const float> values) {
  std::vector<float> sizes;
  for (const float value : values) {
    if (std::isfinite(value) && value != 0) {
      sizes.push_back(std::abs(value));
    }
  }
  if (sizes.empty()) {
    return std::numeric_limits<float>::min();
  }
  const auto quartile = sizes.begin() + (std::ssize(sizes) - 1) * 3 / 4;
  std::nth_element(sizes.begin(), quartile, sizes.end());
  return *quartile;
}

}  // namespace

Tensor random_tensor(const Shape& shape, std::mt19937& random) {
  Tensor tensor(DataType::float32, shape);
  std::uniform_real_distribution<float> unit(-1, 1);
  std::ranges::generate(tensor.values<float>(), [&] { return unit(random); });
  return tensor;
}

ValueId ModelBuilder::input(const Shape& shape) { return input(random_tensor(shape, random_)); }

ValueId ModelBuilder::input(const Tensor& tensor) {
  const std::string name = fmt::format("input{}", inputs_.size());
  inputs_[name] = tensor;
  model_.inputs.push_back({name, tensor.type()});
  model_.defaults.emplace_back();
  return model_.graph.inputs.emplace_back(model_.add_value({name, tensor.type()}));
}

ValueId ModelBuilder::weight(const Shape& shape) { return constant(random_tensor(shape, random_)); }

ValueId ModelBuilder::constant(const Tensor& tensor) {
  // Like a weight in a file, it comes in fresh memory each time.
  const auto load = [tensor](const TensorFactory& memory) { return memory.copy(tensor); };
  return model_.add_constant(
      "constant", std::make_shared<const Constant>(Constant{tensor.type(), tensor.shape(), load}));
}

ValueId ModelBuilder::scalar(double value) {
  Tensor tensor(DataType::float32, {});
  tensor.values<float>()[0] = static_cast<float>(value);
  return constant(tensor);
}

ValueId ModelBuilder::integers(const Integers& values) {
  Tensor tensor(DataType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.values<int64_t>().begin());
  return constant(tensor);
}

ValueId ModelBuilder::node(const std::string& op, std::vector<ValueId> inputs,
                           Attributes attributes) {
  const std::string name = op + std::to_string(model_.graph.nodes.size() + nodes_elsewhere_);
  const ValueId result = model_.add_value({name});
  model_.graph.nodes.push_back({name, op, 21, std::move(inputs), {result}, std::move(attributes)});
  return result;
}

Graph ModelBuilder::body(std::string role, size_t input_count, BodyBuilder build) {
  Graph graph{std::move(role)};
  for (size_t index = 0; index < input_count; ++index) {
    graph.inputs.push_back(model_.add_value({fmt::format("value{}", model_.values.size())}));
  }
  std::vector<Node> outer = std::exchange(model_.graph.nodes, {});
  nodes_elsewhere_ += outer.size();
  graph.outputs = build(graph.inputs);
  graph.declared_shapes.resize(graph.outputs.size());
  nodes_elsewhere_ += model_.graph.nodes.size() - outer.size();
  graph.nodes = std::exchange(model_.graph.nodes, std::move(outer));
  return graph;
}

std::vector<ValueId> ModelBuilder::control(const std::string& op, std::vector<ValueId> inputs,
                                           std::vector<Graph> bodies, size_t output_count) {
  node(op, std::move(inputs));
  Node& added = model_.graph.nodes.back();
  added.bodies = std::move(bodies);
  while (added.outputs.size() < output_count) {
    added.outputs.push_back(
        model_.add_value({fmt::format("{}:{}", added.name, added.outputs.size())}));
  }
  return added.outputs;
}

void ModelBuilder::output(ValueId value) {
  model_.outputs.push_back({fmt::format("output{}", model_.outputs.size())});
  model_.graph.outputs.push_back(value);
}

std::unique_ptr<Program> ModelBuilder::load(ProgramOptions options) const {
  for (const auto& [name, tensor] : inputs_) {
    options.session.expected_shapes.try_emplace(name, tensor.shape());
  }
  return std::make_unique<Program>(model_, options);
}

std::vector<Tensor> ModelBuilder::run_plainly(const TensorMap& inputs) const {
  return run_oracle(model_, inputs);
}

ModelBuilder small_network() {
  ModelBuilder builder;
  ValueId x = builder.node("Conv", {builder.input({2, 16, 40, 40}), builder.weight({16, 16, 3, 3}),
                                    builder.weight({16})});
  x = builder.node("Conv", {builder.node("Relu", {x}), builder.weight({8, 16, 2, 2})});
  x = builder.node("Flatten", {builder.node("GlobalAveragePool", {x})});
  x = builder.node("MatMul", {x, builder.node("Neg", {builder.weight({8, 300})})});
  const ValueId places = builder.node(
      "Transpose", {builder.node("NonZero", {builder.node("Relu", {builder.input({2, 300})})})});
  builder.output(builder.node("GatherND", {x, places}));
  return builder;
}

std::vector<std::string> operators_of(const Program& program) {
  std::vector<std::string> operators;
  for (const Node& node : program.model().graph.nodes) {
    if (node.op != "tare.Reorder") {
      operators.push_back(node.op);
    }
  }
  return operators;
}

double relative_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  constexpr double mismatch = std::numeric_limits<double>::infinity();
  if (!std::ranges::equal(actual, expected, {}, &Tensor::shape, &Tensor::shape)) {
    return mismatch;
  }
  double error = 0;
  for (size_t output = 0; output < actual.size(); ++output) {
    const std::span ours = actual[output].values<float>();
    const std::span theirs = expected[output].values<float>();
    const double typical = typical_size(theirs);
    for (size_t index = 0; index < ours.size(); ++index) {
      const double one = ours[index];
      const double other = theirs[index];
      if (std::isfinite(one) && std::isfinite(other)) {
        error = std::max(error, std::abs(one - other) / (std::abs(other) + typical));
      } else if (one != other && !(std::isnan(one) && std::isnan(other))) {
        return mismatch;
      }
    }
  }
  return error;
}

}  // namespace tare::internal
