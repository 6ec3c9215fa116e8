// Holds a freshly imported model to its operators' schemas.
#pragma once

#include <string>
#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

struct MissingOperator {
  std::string op;
  int64_t opset = 0;
  std::string first_node;
  int count = 0;
};

/// Every operator of the model that has no schema at its opset, or no kernel on the device.
std::vector<MissingOperator> missing_operators(const Model& model, DeviceKind device);

/// It is an error, which lists them, if any operator is missing on the CPU.
void require_operators(const Model& model);

/// Checks operators, inputs, attributes and types, and gives every value its type. Operators that
/// have an expansion give way to it, and 16-bit floats are widened where they are computed with.
void check_model(Model& model);

}  // namespace tare::internal
