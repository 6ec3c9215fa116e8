// What may be stored in 16 bits. It is the same on every device, and docs/precision.md explains it.
#pragma once

#include "core/graph/model.h"

namespace tare::internal::precision {

enum class Kind : uint8_t {
  /// It always rounds its factors, and sums in float32.
  product,
  /// It passes activations on. Its result is in 16 bits if those are, and it leads to a product.
  activation,
  /// Its result stays in float32: box arithmetic, Softmax, powers, and whatever is not listed.
  exact,
};

enum class Role : uint8_t {
  factor,
  /// A bias, which has the type of its product's result.
  addend,
  activation,
  /// Its elements are not read.
  shape,
  exact,
};

Kind kind_of(const Node& node);
Role role_of(const Node& node, size_t input);

}  // namespace tare::internal::precision
