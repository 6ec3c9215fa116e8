#include "core/passes/activation_of.h"

#include <cmath>
#include <limits>

#include "core/passes/pattern.h"

namespace tare::internal {

std::optional<Activation> activation_of(const Model& model, const Node& node,
                                        const TensorFactory& memory) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (node.is("Relu")) {
    return Activation{Activation::Kind::clamp, 0, infinity};
  }
  if (node.is("Gelu") && node.attribute<std::string>("approximate", "none") == "none") {
    return Activation{Activation::Kind::gelu};
  }
  if (!node.is("Clip")) {
    return std::nullopt;
  }
  const auto bound = [&](size_t input, std::string_view key, float fallback) {
    return node.input(input) == no_value
               ? node.attribute(key, fallback)
               : static_cast<float>(
                     constant_scalar(model, node.input(input), memory).value_or(NAN));
  };
  const Activation clamp{Activation::Kind::clamp, bound(1, "min", -infinity),
                         bound(2, "max", infinity)};
  return clamp.low <= clamp.high ? std::optional(clamp) : std::nullopt;
}

}  // namespace tare::internal
