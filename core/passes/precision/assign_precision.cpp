// Stores values in 16 bits, and adds a Cast wherever a kernel cannot read or write that type
// itself. A CPU computes only in float32, so there the Casts do the rounding that a GPU's kernels
// would.
#include <algorithm>
#include <map>

#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/passes/precision/narrow_values.h"
#include "core/passes/precision/policy.h"
#include "core/tensor/floats.h"

namespace tare::internal::precision {
namespace {

ConstantPointer constant_in(DataType type, const ConstantPointer& source) {
  const auto load = [type, source](const TensorFactory& memory) {
    return converted(source->load(memory), type, memory);
  };
  return std::make_shared<const Constant>(Constant{.type = type,
                                                   .shape = source->shape,
                                                   .load = load,
                                                   .depth = source->depth + 1,
                                                   .working_bytes = source->loading_bytes()});
}

/// By the value and the type that it is converted to.
using Copies = std::map<std::pair<ValueId, DataType>, ValueId>;

class PrecisionAssigner {
 public:
  /// All graphs share `constants`, so that no weight is held twice.
  PrecisionAssigner(Model& model, const PassOptions& options, Copies& constants)
      : model_(model), options_(options), constants_(constants) {}

  void assign(Graph& graph) && {
    narrow_ = narrow_values(model_, graph, options_.memory);
    nodes_.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      take(std::move(node));
    }
    graph.nodes = std::move(nodes_);
  }

 private:
  DataType type_of(ValueId id) const { return model_.values[id].type; }
  DataType storage_of(ValueId id) const {
    return narrow_.contains(id) ? narrow_.at(id) : type_of(id);
  }
  bool is_or_was_float32(ValueId id) const {
    return id != no_value && (type_of(id) == DataType::float32 || narrow_.contains(id));
  }

  void take(Node node) {
    const bool takes_any_float =
        node.engine && (node.engine->mixes_floats || (node.op == "Cast" && !node.is_overridden));
    const bool takes_halves = takes_any_float || only_moves(node);
    const DataType result = node.has_output(0) ? storage_of(node.outputs[0]) : DataType::float32;
    // The input, rounded to `type`, in a type that the kernel reads.
    const auto give = [&](ValueId& input, DataType type) {
      if (is_or_was_float32(input)) {
        input = copy_in(type, input, node);
        input = takes_halves ? input : copy_in(DataType::float32, input, node);
      }
    };
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Role role = role_of(node, index);
      if (role == Role::factor) {
        give(node.inputs[index], node.precision);
      } else if (role == Role::addend || (role == Role::activation && only_moves(node))) {
        give(node.inputs[index], result);
      } else if (role != Role::shape && !(takes_any_float && is_data(node, index))) {
        give(node.inputs[index], DataType::float32);
      }
    }
    give(node.fusion.bias, result);
    if (const ValueId residual = node.fusion.residual; residual != no_value) {
      give(node.fusion.residual, result);
      std::ranges::replace(node.fusion.tail.nodes.front().inputs, residual, node.fusion.residual);
    }
    takes_halves ? write_directly(std::move(node)) : write_through_casts(std::move(node));
  }

  /// False for a parameter, such as a norm's scale.
  static bool is_data(const Node& node, size_t input) {
    return kind_of(node) == Kind::exact || role_of(node, input) == Role::activation;
  }

  void write_directly(Node node) {
    for (const ValueId id : node.outputs) {
      if (narrow_.contains(id)) {
        model_.values[id].type = narrow_.at(id);
      }
    }
    for (const Node& merged : node.fusion.tail.nodes) {
      model_.values[merged.outputs[0]].type = type_of(node.outputs[0]);
      model_.values[node.fusion.tail.inputs[0]].type = type_of(node.outputs[0]);
    }
    if (node.op == "Cast" && !node.is_overridden) {
      retype_cast(node);
    }
    nodes_.push_back(std::move(node));
  }

  void retype_cast(Node& cast) const {
    const DataType to = type_of(cast.outputs[0]);
    cast.attributes["to"] = static_cast<int64_t>(to);
    if (is_half(to) && type_of(cast.inputs[0]) == to) {
      cast.op = "Identity";
      cast.attributes.clear();
      cast.engine = nullptr;
    }
  }

  void write_through_casts(Node node) {
    std::vector<Node> roundings;
    for (ValueId& output : node.outputs) {
      if (narrow_.contains(output)) {
        const ValueId unrounded = add_copy(output, DataType::float32);
        model_.values[output].type = narrow_.at(output);
        roundings.push_back(cast_for(node, unrounded, output));
        output = unrounded;
      }
    }
    if (Graph& tail = node.fusion.tail; !tail.nodes.empty()) {
      tail.outputs = tail.nodes.back().outputs = node.outputs;
    }
    nodes_.push_back(std::move(node));
    std::ranges::move(roundings, std::back_inserter(nodes_));
  }

  ValueId add_copy(ValueId id, DataType type) {
    return model_.add_value({.name = model_.values[id].name, .type = type, .copy_of = id});
  }

  Node cast_for(const Node& served, ValueId from, ValueId to) const {
    Node cast{.name = served.name,
              .op = "Cast",
              .opset = 13,
              .inputs = {from},
              .outputs = {to},
              .attributes = {{"to", static_cast<int64_t>(type_of(to))}},
              .part_of = served.part_of.empty() ? served.op : served.part_of,
              .precision = served.precision};
    cast.engine = select_engine({model_, cast}, options_.device);
    return cast;
  }

  /// The value itself, or a copy that all of its readers share.
  ValueId copy_in(DataType type, ValueId id, const Node& reader) {
    if (type_of(id) == type) {
      return id;
    }
    const ConstantPointer constant = model_.constant(id);
    const auto [copy, is_new] = (constant ? constants_ : copies_).try_emplace({id, type});
    if (is_new) {
      copy->second = add_copy(id, type);
      if (constant) {
        model_.values[copy->second].constant = constant_in(type, constant);
      } else {
        nodes_.push_back(cast_for(reader, id, copy->second));
      }
    }
    return copy->second;
  }

  Model& model_;
  const PassOptions& options_;
  Copies& constants_;
  Copies copies_;
  ValueTypes narrow_;
  std::vector<Node> nodes_;
};

}  // namespace
}  // namespace tare::internal::precision

namespace tare::internal {

void assign_precision(Model& model, const PassOptions& options) {
  precision::Copies constants;
  for_each_graph(model.graph, [&](Graph& graph) {
    if (std::ranges::any_of(graph.nodes,
                            [](const Node& node) { return is_half(node.precision); })) {
      precision::PrecisionAssigner(model, options, constants).assign(graph);
    }
  });
}

}  // namespace tare::internal
