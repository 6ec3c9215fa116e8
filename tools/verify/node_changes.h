// What differs between two nodes in themselves: operator, attributes and constant inputs.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/check.h"
#include "core/graph/model.h"

namespace tare::internal {

class NodeComparer {
 public:
  NodeComparer(const Model& older, const Model& newer, TensorFactory memory)
      : older_(older), newer_(newer), memory_(std::move(memory)) {}

  /// Of the type, the shape and the bytes. Each constant is read for it once.
  size_t fingerprint(const ConstantPointer& constant);

  bool are_alike(const Node& older, const Node& newer);

  /// Each is a Change's kind and text.
  std::vector<std::pair<std::string, std::string>> differences(const Node& older,
                                                               const Node& newer);

 private:
  bool are_equal(const ConstantPointer& older, const ConstantPointer& newer);
  std::string text_of(const Attribute* attribute);
  std::string text_of(const ConstantPointer& constant) const;
  std::string describe_change(const ConstantPointer& older, const ConstantPointer& newer) const;

  const Model& older_;
  const Model& newer_;
  TensorFactory memory_;
  std::unordered_map<const Constant*, size_t> fingerprints_;
};

}  // namespace tare::internal
