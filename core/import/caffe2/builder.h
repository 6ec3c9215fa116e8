// Reads one Caffe2 operator's arguments, and adds the nodes that take its place.
#pragma once

#include <algorithm>

#include "core/base/check.h"
#include "core/import/caffe2/lowering.h"

namespace tare::internal::caffe2 {

class Builder {
 public:
  Builder(const Node& source, Model& model, Graph& graph)
      : source_(source), model_(model), graph_(graph) {}

  const Node& source() const { return source_; }
  const Model& model() const { return model_; }
  /// It is an error if there is no such input.
  ValueId input(size_t index) const;

  /// Caffe2 ignores arguments that it does not know, but not a known one of the wrong type.
  template <typename T>
  T get(std::string_view key, const T& fallback) const {
    TARE_CHECK_MODEL(!has(key) || source_.find<T>(key) != nullptr,
                     "the argument '{}' is of the wrong type", key);
    return source_.attribute(key, fallback);
  }
  int64_t integer(std::string_view key, int64_t fallback = 0) const { return get(key, fallback); }
  bool has(std::string_view key) const { return source_.attributes.contains(key); }
  bool is_channels_last() const;

  /// A helper, named after the operator and its own kind.
  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  /// The node that does the operator's work, and takes its name.
  Node& add_main(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  /// The same for an operator on images of that rank, with its first input and its output brought
  /// from and to its `order`.
  void add_on_images(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                     int rank = 4);
  /// From NHWC to NCHW, if that is the operator's order.
  ValueId channels_first(ValueId value, int rank);
  /// Makes the last node's output the operator's own, at that position.
  void give(size_t output);

  ValueId new_value(std::string_view role);
  ValueId integers(const Integers& values);
  ValueId floats(const Floats& values);

 private:
  const Node& source_;
  Model& model_;
  Graph& graph_;
};

// In windows.cpp.

void lower_convolution(Builder& builder);
void lower_pool(Builder& builder);

}  // namespace tare::internal::caffe2
