// Lets float16 and bfloat16 models compute in float32.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/op/schema.h"

namespace tare::internal {

/// Whether the node has an input of 16-bit floats, and does more than move it.
bool computes_with_halves(const Model& model, const Node& node, const Schema& schema);

/// For the nodes of one graph. A result goes on to the next widened node without being rounded, so
/// the Casts between them die, and the nodes can be fused.
class Widener {
 public:
  explicit Widener(Model& model) : model_(model) {}

  /// Whether the node only moves or measures results of widened nodes, and constants. To widen it
  /// too saves rounding them on the way, and lets it be fused as it would be in float32.
  bool passes_on_results(const Node& node) const;

  /// The node in float32 with Casts around it. Its outputs must have their types.
  std::vector<Node> widen(const Node& node);

 private:
  ValueId add_value_for(ValueId id, std::string_view role);

  Model& model_;
  /// For a 16-bit value: the result that it is rounded from, and its own Cast to float32.
  std::unordered_map<ValueId, ValueId> unrounded_;
  std::unordered_map<ValueId, ValueId> widened_;
};

}  // namespace tare::internal
