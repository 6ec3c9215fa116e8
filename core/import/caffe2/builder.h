// Reads one Caffe2 operator's arguments, and adds the nodes that take its place.
#pragma once

#include <algorithm>

#include "core/base/check.h"
#include "core/graph/node_builder.h"
#include "core/import/caffe2/translation.h"

namespace tare::internal::caffe2 {

/// As in "org.pytorch._caffe2.GenerateProposals".
std::string in_domain(std::string_view op);

class Builder : public NodeBuilder {
 public:
  Builder(Model& model, const Node& source) : NodeBuilder(model, source, translated_opset) {}

  /// It is an error if there is no such input, since no schema has checked the operator.
  ValueId required_input(size_t index) const;

  /// Caffe2 ignores arguments that it does not know, but not a known one of the wrong type.
  template <typename T>
  T argument(std::string_view key, const T& fallback) const {
    TARE_CHECK_MODEL(!has_argument(key) || node().find<T>(key) != nullptr,
                     "the argument '{}' is of the wrong type", key);
    return node().attribute(key, fallback);
  }
  int64_t integer_argument(std::string_view key, int64_t fallback = 0) const {
    return argument(key, fallback);
  }
  bool has_argument(std::string_view key) const { return node().attributes.contains(key); }
  bool is_channels_last() const;

  /// The node that does the operator's work, and takes its name.
  Node& add_main(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  /// The same for an operator on images, with its first input and its output brought from and to
  /// its `order`.
  void add_on_images(std::string op, std::vector<ValueId> inputs, Attributes attributes);
  /// From NHWC to NCHW, if that is the operator's order.
  ValueId channels_first(ValueId value);

  /// They are the file's nodes from then on, so each one but the main node gets a name of its own.
  void append_to(Graph& graph) &&;
};

// In windows.cpp.

void translate_convolution(Builder& builder);
void translate_transposed_convolution(Builder& builder);
void translate_pool(Builder& builder);

}  // namespace tare::internal::caffe2
