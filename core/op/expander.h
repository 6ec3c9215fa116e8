// Writes an operator as several others, which then serve it on every device.
#pragma once

#include <string>
#include <vector>

#include "core/op/schema.h"

namespace tare::internal {

/// The types of the node's inputs are known, and their shapes and ranks are not. Where the parts
/// would not catch a wrong shape by themselves, use `require`, or a view with a shape rule.
class Expander {
 public:
  Expander(Model& model, const Node& node) : model_(model), node_(node) {}

  const Node& node() const { return node_; }
  /// `no_value` if it is left out.
  ValueId input(size_t index) const { return node_.input(index); }
  bool has(size_t index) const { return input(index) != no_value; }
  /// Null unless the file holds the input's value.
  ConstantPointer constant(size_t index) const { return model_.constant(input(index)); }
  DataType type_of_input(size_t index) const { return model_.values[input(index)].type; }

  /// Adds a node of the newest opset, and gives its output.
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
  ValueId new_value(std::string_view role);

  ValueId cast(ValueId value, DataType type);
  /// As an int64 scalar.
  ValueId size_along(ValueId value, int64_t axis);
  /// 0, 1 and so on below an int64 scalar.
  ValueId count_to(ValueId limit);
  /// `value` under the shape of `like`.
  ValueId shaped_like(ValueId value, ValueId like);
  /// One value for each position on an axis of `like`, shaped to broadcast against it.
  ValueId along_axis(ValueId values, ValueId like, int64_t axis);
  /// `value` itself. A run fails with `message` unless every element of `condition` is true.
  ValueId require(ValueId value, ValueId condition, std::string message);
  /// As int64. A run fails unless each is between 0 and the int64 scalar `most`.
  ValueId lengths_up_to(ValueId lengths, ValueId most);

  std::vector<Node> take_nodes() && { return std::move(nodes_); }

 private:
  ValueId add_constant(ConstantPointer constant);

  Model& model_;
  const Node& node_;
  std::vector<Node> nodes_;
  int values_made_ = 0;
};

/// Starts the schema of a view that only expansions use. Its first input is the one that it views.
SchemaBuilder helper_view(std::string op, Shape (*rule)(const Node& node, Inputs inputs));

/// For an input that a helper view only takes sizes from.
inline constexpr unsigned only_for_its_shape = is::any_type | is::shape_only;

}  // namespace tare::internal
