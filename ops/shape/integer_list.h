// Reads a list that older opsets give as an attribute and newer ones as an input.
#pragma once

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/views.h"

namespace tare::internal {

/// Empty if the node has neither.
inline Integers integer_list(const Node& node, std::string_view attribute, Inputs inputs,
                             size_t input) {
  return inputs.has(input) ? read_integers(inputs[input]) : node.attribute<Integers>(attribute, {});
}

}  // namespace tare::internal
