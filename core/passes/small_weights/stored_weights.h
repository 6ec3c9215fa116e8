// Finds how a value of floats is stored, if it is only a constant of fewer bits that is unpacked.
#pragma once

#include <optional>
#include <unordered_map>

#include "core/graph/model.h"

namespace tare::internal {

/// Floats of 16 or 32 bits, or integers that may share bytes along the last axis.
struct StoredArray {
  /// A constant.
  ValueId id = no_value;
  /// Of the elements, and not of their bytes.
  Shape shape;
  int bits = 0;
  /// As in tare.UnpackBits.
  bool centres = false;
};

struct StoredWeights {
  StoredArray values;
  /// The value is the transpose of that matrix.
  bool transposed = false;

  // The rest are DequantizeLinear's, whose checks they have passed. 16-bit floats have none.
  std::optional<StoredArray> scales;
  std::optional<StoredArray> zeros;
  /// Empty for a single scale.
  std::optional<int> axis;
  int64_t block = 0;
};

class StoredWeightFinder {
 public:
  explicit StoredWeightFinder(Model& model) : model_(model) {}

  /// Call for each node in order, and for a graph before those nested in it.
  void note(const Node& node);

  /// Those of two axes or more, and not empty. It may add constants to the model.
  std::optional<StoredWeights> find(ValueId id);
  /// A constant of floats, or the one of 16 bits that the value is a Cast of.
  std::optional<StoredArray> floats_behind(ValueId id) const;

 private:
  /// Null unless it is that operator, and `note` has kept it.
  const Node* maker(ValueId id, std::string_view op) const;
  std::optional<StoredArray> integers_behind(ValueId id);
  std::optional<StoredWeights> dequantized_by(const Node& node);

  Model& model_;
  /// By their results: the nodes that unpack constants.
  std::unordered_map<ValueId, Node> makers_;
  /// For a constant with a byte for each small integer, the one in which they share bytes.
  std::unordered_map<ValueId, ValueId> packed_;
};

}  // namespace tare::internal
