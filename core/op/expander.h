// Writes an operator as several others, which then serve it on every device.
#pragma once

#include <string>

#include "core/graph/node_builder.h"
#include "core/op/schema.h"

namespace tare::internal {

/// The types of the node's inputs are known, and their shapes and ranks are not. Where the parts
/// would not catch a wrong shape by themselves, use `require`, or a view with a shape rule.
class Expander : public NodeBuilder {
 public:
  /// The parts are of the newest opset.
  Expander(Model& model, const Node& node);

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
};

/// Starts the schema of a view that only expansions use. Its first input is the one that it views.
SchemaBuilder helper_view(std::string op, Shape (*rule)(const Node& node, Inputs inputs));

/// For an input that a helper view only takes sizes from.
inline constexpr unsigned only_for_its_shape = is::any_type | is::shape_only;

}  // namespace tare::internal
