#include "ops/conv/planar_conv.h"

#include <algorithm>

namespace tare::internal {
namespace {

int64_t groups_of(const EngineRequest& request) {
  return request.node.attribute<int64_t>("group", 1);
}

/// The shape of the weights, if they are constant, 2-D and divisible into the node's groups.
std::optional<Shape> planar_weights(const EngineRequest& request) {
  const Constant* weights = request.constant(1);
  if (weights == nullptr || weights->shape.rank() != 4 || weights->byte_count() == 0 ||
      groups_of(request) < 1 || weights->shape[0] % groups_of(request) != 0) {
    return std::nullopt;
  }
  return weights->shape;
}

/// The shape of weights that are an input of the model, if every run must have that one. Older
/// exporters list all weights as inputs with defaults.
std::optional<Shape> declared_weights(const EngineRequest& request) {
  const Model& model = request.model;
  const auto found = std::ranges::find(model.graph.inputs, request.node.input(1));
  const size_t index = found - model.graph.inputs.begin();
  if (index >= model.inputs.size()) {
    return std::nullopt;
  }
  const Port& port = model.inputs[index];
  const std::optional<Shape> shape = single_sample_shape(port);
  const bool is_fixed = shape && shape->rank() == 4 && port.shape->front().size;
  return is_fixed && (!model.defaults[index] || model.defaults[index]->shape == *shape)
             ? shape
             : std::nullopt;
}

}  // namespace

int64_t axes_by_attributes(const Node& node) {
  for (const char* key : {"kernel_shape", "strides", "dilations"}) {
    if (!node.integers(key).empty()) {
      return std::ssize(node.integers(key));
    }
  }
  return std::ssize(node.integers("pads")) / 2;
}

std::optional<std::string> unless_planar(const EngineRequest& request) {
  if (request.constant(1) != nullptr ? planar_weights(request).has_value()
                                     : axes_by_attributes(request.node) == 2) {
    return std::nullopt;
  }
  return "takes only 2-D convolutions";
}

std::optional<std::string> unless_depthwise(const EngineRequest& request) {
  const std::optional<Shape> weights =
      request.constant(1) != nullptr ? planar_weights(request) : declared_weights(request);
  if (weights && (*weights)[0] == groups_of(request) && (*weights)[1] == 1) {
    return std::nullopt;
  }
  return "takes only 2-D weights of a fixed shape, with one filter for each channel";
}

std::optional<std::string> unless_winograd(const EngineRequest& request, int64_t most_dilation) {
  if (request.node.lean && !request.named) {
    return "enlarges the weights, and memory is short";
  }
  const std::optional<Shape> weights = planar_weights(request);
  const auto is_up_to = [&](std::string_view key, int64_t most) {
    return std::ranges::all_of(request.node.integers(key),
                               [&](int64_t size) { return size >= 1 && size <= most; });
  };
  if (weights && (*weights)[2] == 3 && (*weights)[3] == 3 && is_up_to("strides", 1) &&
      is_up_to("dilations", most_dilation) && groups_of(request) == 1) {
    return std::nullopt;
  }
  return fmt::format(
      "takes only constant 3x3 weights in one group, with no stride and a dilation up to {}",
      most_dilation);
}

}  // namespace tare::internal
