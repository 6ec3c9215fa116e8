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

}  // namespace

std::optional<std::string> unless_planar(const EngineRequest& request) {
  if (request.constant(1) != nullptr ? planar_weights(request).has_value()
                                     : request.node.integers("kernel_shape").size() == 2) {
    return std::nullopt;
  }
  return "takes only 2-D convolutions";
}

std::optional<std::string> unless_depthwise(const EngineRequest& request) {
  const std::optional<Shape> weights = planar_weights(request);
  if (weights && (*weights)[0] == groups_of(request) && (*weights)[1] == 1) {
    return std::nullopt;
  }
  return "takes only constant 2-D weights with one filter for each channel";
}

std::optional<std::string> unless_winograd(const EngineRequest& request) {
  if (request.node.lean && !request.named) {
    return "enlarges the weights, and memory is short";
  }
  const std::optional<Shape> weights = planar_weights(request);
  const auto all_ones = [&](std::string_view key) {
    return std::ranges::all_of(request.node.integers(key), [](int64_t size) { return size == 1; });
  };
  if (weights && (*weights)[2] == 3 && (*weights)[3] == 3 && all_ones("strides") &&
      all_ones("dilations") && groups_of(request) == 1) {
    return std::nullopt;
  }
  return "takes only constant 3x3 weights in one group, with no stride or dilation";
}

}  // namespace tare::internal
