// Reads a binary NetDef, and leaves the values of its weights in the file.
#pragma once

#include <memory>
#include <optional>

#include "core/graph/node.h"
#include "core/import/wire_reader.h"

namespace tare::internal::caffe2 {

using Arguments = decltype(Node::attributes);

struct Operator {
  std::string type;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Arguments arguments;
  /// The whole Argument message that is called "values", if there is one.
  std::optional<FileRange> values;
};

struct Net {
  std::vector<Operator> operators;
  Arguments arguments;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

Net read_net(const File& file);

/// What an operator with no input makes, or null if it is not a fill that tare knows.
ConstantPointer constant_from(const Operator& fill, const std::shared_ptr<const File>& file);

}  // namespace tare::internal::caffe2
