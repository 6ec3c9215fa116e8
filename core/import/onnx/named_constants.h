// Gives values the constants that an ONNX file stores under their names, as initializers or as
// Constant nodes. Files hold some twice, and some that nothing reads and tare could not.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/graph/model.h"
#include "tare/error.h"

namespace tare::internal {

class NamedConstants {
 public:
  explicit NamedConstants(Model& model) : model_(model) {}

  bool contains(ValueId id) const { return model_.constant(id) || is_unreadable(id); }
  bool is_unreadable(ValueId id) const { return errors_.contains(id); }

  /// An error from `read` is kept for `check_readable`. If the value has a constant already, the
  /// two must be equal; their elements are compared when they are loaded.
  void give(ValueId id, FunctionRef<ConstantPointer()> read);
  /// Call when something reads the value.
  void check_readable(ValueId id) const;

 private:
  using Copies = std::vector<ConstantPointer>;

  void add_copy(ValueId id, ConstantPointer copy);

  Model& model_;
  std::unordered_map<ValueId, Error> errors_;
  /// Shared with the constant that compares them, so that more copies make it no deeper.
  std::unordered_map<ValueId, std::shared_ptr<Copies>> copies_;
};

}  // namespace tare::internal
