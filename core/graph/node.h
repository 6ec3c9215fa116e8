// Nodes and graphs: the form that every importer produces and every pass rewrites.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/graph/activation.h"
#include "core/graph/constant.h"

namespace tare::internal {

/// An index into Model::values. Nested graphs share the table, so they use outer values directly.
using ValueId = int32_t;
/// An optional input or output that is left out.
inline constexpr ValueId no_value = -1;

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
/// `monostate` stands for a kind of attribute that no operator here takes.
using Attribute = std::variant<int64_t, float, std::string, Integers, Floats, ConstantPointer,
                               Strings, std::monostate>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Engine;
struct Node;

struct Graph {
  /// For a nested graph, the attribute that held it, such as "then_branch".
  std::string role;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// What the file declares for each output, with 0 for a free size.
  std::vector<Shape> declared_shapes;
  /// Every value is made before it is used.
  std::vector<Node> nodes;
};

/// What has been fused after a node: add `bias` along the last axis, add `residual`, activate.
struct Fusion {
  ValueId bias = no_value;
  ValueId residual = no_value;
  Activation activation;
  /// The nodes from the residual's Add on, with the main node's result as their one input. They
  /// run by themselves when the residual turns out to have another shape than that result.
  Graph tail;
};

struct Node {
  std::string name;
  /// With its domain in front, unless that is ONNX's own: "Conv", "tare.Reorder".
  std::string op;
  int64_t opset = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  std::vector<Graph> bodies;

  /// The names of the file's nodes that have been merged into this one.
  std::vector<std::string> absorbed;
  /// The operator of the file's node, if that was expanded into this node and others.
  std::string part_of;
  /// A user's kernel runs it, so no pass may fold it or merge it with another.
  bool is_overridden = false;
  Fusion fusion;
  std::shared_ptr<const Engine> engine;
  /// Memory is short: engines and kernels give up speed for smaller weights and scratch.
  bool lean = false;
  /// Lowering may run it in one launch with its neighbours (see core/op/chain.h).
  bool may_chain = false;
  /// The 16-bit type that its data may be stored in (see core/passes/precision/), or float32.
  DataType precision = DataType::float32;

  /// As in "node '/layer1/conv' (Conv)".
  std::string label() const;
  /// Whether a pass may rewrite the node as that operator.
  bool is(std::string_view wanted) const { return op == wanted && !is_overridden; }
  /// Takes on the names of a node that is about to be removed.
  void absorb(const Node& other);

  /// `no_value` past the end.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : no_value; }
  bool has_output(size_t index) const {
    return index < outputs.size() && outputs[index] != no_value;
  }
  /// The position in `bodies` of a graph that the node must have.
  size_t body_index(std::string_view role) const;

  /// Null if the attribute is absent. Types have been checked against the schema.
  template <typename T>
  const T* find(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }

  template <typename T>
  T attribute(std::string_view key, const T& fallback) const {
    const T* value = find<T>(key);
    return value != nullptr ? *value : fallback;
  }

  /// Those of them that the node has.
  Attributes only(std::initializer_list<std::string_view> keys) const;
  /// An integer that the node must have.
  int64_t required(std::string_view key) const;
  /// An integer that must be 0 or 1.
  bool flag(std::string_view key, bool fallback = false) const;
  /// Empty if the attribute is absent.
  std::span<const int64_t> integers(std::string_view key) const;

  /// A string as the enumerator at its position in `names`. The first is the default.
  template <typename Enum>
  Enum choice(std::string_view key, std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(position_among(key, names));
  }

 private:
  size_t position_among(std::string_view key, std::initializer_list<std::string_view> names) const;
};

}  // namespace tare::internal
