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

/// Checks operators, inputs, attributes and types, and gives every value its type. The nodes stay
/// those of the file.
void check_model(Model& model);
/// The same for one node, whose inputs have their types, and for the graphs nested in it.
void check_node(Model& model, Node& node);

}  // namespace tare::internal
