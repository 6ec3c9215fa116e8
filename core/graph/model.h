// A whole model: its graph, its table of values, and what it declares to the outside.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/base/function_ref.h"
#include "core/graph/node.h"
#include "tare/session.h"

namespace tare::internal {

/// What a value is, other than a tensor (see containers.h). Its type is that of its elements.
struct Container {
  bool is_sequence = false;
  bool is_optional = false;

  bool operator==(const Container&) const = default;
};

struct Value {
  std::string name;
  DataType type = DataType::undefined;
  /// Null unless the value is the same in every run.
  ConstantPointer constant;
  /// Channels-last holds only when the tensor turns out to have three or four axes.
  Layout layout = Layout::row_major;
  /// A shape or a branch is computed from its elements.
  bool decides_shape = false;
  /// If the file has it in 16 bits and it has been widened: that type.
  DataType widened_from = DataType::undefined;
  /// The value whose elements it has, in another layout or precision.
  ValueId copy_of = no_value;
  Container container;
};

struct Model {
  /// A deque, so that references last while passes add values.
  std::deque<Value> values;
  Graph graph;
  /// In the order of the graph's inputs and outputs.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// For each input, the value that it takes when it is left out, or null.
  std::vector<ConstantPointer> defaults;

  /// Those that it was read from.
  std::vector<OpenFile> files;

  int64_t opset = 0;
  ModelMetadata metadata;

  ValueId add_value(Value value);
  ValueId add_constant(std::string name, ConstantPointer constant);
  /// Follows `Value::copy_of` to its end.
  ValueId original_of(ValueId id) const {
    return id == no_value || values[id].copy_of == no_value ? id : original_of(values[id].copy_of);
  }
  /// Null for a value that is left out or computed.
  ConstantPointer constant(ValueId id) const {
    return id == no_value ? nullptr : values[id].constant;
  }
};

/// As in "float32 [3, height, width]".
std::string describe(const Port& port);

/// The declared shape with 1 for a free first axis; empty if another axis is free.
std::optional<Shape> single_sample_shape(const Port& port);

/// Visits `graph`, then the graphs nested in what is left of it.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit);
void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit);

/// Visits every value that a node reads, as often as it does so: its inputs, those fused into it,
/// and all that its nested graphs read or give.
void for_each_use(const Node& node, FunctionRef<void(ValueId)> visit);

}  // namespace tare::internal
