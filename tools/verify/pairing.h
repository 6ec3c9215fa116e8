// Pairs the nodes and values of two exports of one model, and lists what has changed between them.
#pragma once

#include <string>
#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

struct Change {
  /// "weights", "attribute", "operator", "inputs", "added" or "removed".
  std::string kind;
  /// Of the newer model, unless the node has been removed.
  std::string node;
  std::string op;
  std::string text;
  /// The node's first output in the newer model, if it is there.
  ValueId value = no_value;
};

struct Pairing {
  /// For each value of the newer model, its counterpart or `no_value`.
  std::vector<ValueId> older_of;
  std::vector<Change> changes;
  int64_t nodes_by_name = 0;
  int64_t nodes_by_structure = 0;
  /// The nodes that only round, and that one model alone has. They are not among the changes.
  int64_t roundings = 0;
};

/// A Cast between floats, or a step into or out of quantisation.
bool only_rounds(const Model& model, const Node& node);

/// For each of `newer`, the position in `older` of the port with its name or, failing that, of the
/// next one whose name `newer` lacks; or -1.
std::vector<int64_t> pair_ports(std::span<const Port> older, std::span<const Port> newer);

/// By name, and else by what a node is and reads. Exporters number their nodes anew, so names are
/// ignored altogether if that leaves fewer changes.
Pairing pair_models(const Model& older, const Model& newer, const TensorFactory& memory);

}  // namespace tare::internal
