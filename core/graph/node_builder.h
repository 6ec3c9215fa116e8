// Builds the nodes that take the place of one, for importers and expansions.
#pragma once

#include <string>
#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

/// The new nodes, its parts, have the name of the one that they replace.
class NodeBuilder {
 public:
  /// `opset` is that of the parts.
  NodeBuilder(Model& model, const Node& node, int64_t opset)
      : model_(model), node_(node), opset_(opset) {}

  const Node& node() const { return node_; }
  /// `no_value` if it is left out.
  ValueId input(size_t index) const { return node_.input(index); }
  bool has(size_t index) const { return input(index) != no_value; }
  /// Null unless the file holds the input's value.
  ConstantPointer constant(size_t index) const { return model_.constant(input(index)); }
  DataType type_of_input(size_t index) const { return value(input(index)).type; }
  const Value& value(ValueId id) const { return model_.values[id]; }

  /// Adds a node, and gives its output.
  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  /// The same for any number of outputs. The result is good until the next node is added.
  Node& add_node(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                 size_t outputs);
  /// A node with no outputs that is not added, for a nested graph.
  Node part(std::string op, std::vector<ValueId> inputs, Attributes attributes) const;
  /// Makes a value the node's output at that position, if it has one. Later nodes cannot read it.
  void give(size_t output, ValueId value);

  /// Of the first input's type.
  ValueId scalar(double value) { return scalar(value, type_of_input(0)); }
  ValueId scalar(double value, DataType type);
  ValueId integer(int64_t value);
  ValueId integers(const Integers& values);
  ValueId floats(const Floats& values);
  ValueId add_constant(ConstantPointer constant);
  ValueId new_value(std::string_view role);

  ValueId cast(ValueId value, DataType type);

  std::vector<Node> take_nodes() && { return std::move(nodes_); }

 private:
  Model& model_;
  const Node& node_;
  int64_t opset_;
  std::vector<Node> nodes_;
  int values_made_ = 0;
};

}  // namespace tare::internal
