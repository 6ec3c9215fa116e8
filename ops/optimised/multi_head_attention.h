// What com.microsoft.Attention does after its product, for the operators that share that.
#pragma once

#include "core/op/expander.h"

namespace tare::internal {

/// Each is `no_value` if the node lacks it.
struct ProjectedAttention {
  /// Floats of shape [batch, tokens, queries + keys + values], with their bias.
  ValueId projections = no_value;
  ValueId mask_index = no_value;
  /// [2, batch, heads, tokens, size].
  ValueId past = no_value;
  ValueId attention_bias = no_value;
};

/// Gives the node's result and its present. It reads the attributes below.
void attend_to_projections(Expander& e, const ProjectedAttention& operands);

/// Adds the attributes of com.microsoft.Attention.
SchemaBuilder with_projected_attention_attributes(SchemaBuilder schema);

}  // namespace tare::internal
