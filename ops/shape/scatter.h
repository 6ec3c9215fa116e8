// What the Scatters' kernels share on every device.
#pragma once

#include <utility>

#include "core/tensor/strided_walk.h"
#include "ops/elementwise/expression.h"

namespace tare::internal {

enum class ScatterReduction : uint8_t { none, add, mul, max, min };

inline ScatterReduction scatter_reduction(const Node& node) {
  return node.choice<ScatterReduction>("reduction", {"none", "add", "mul", "max", "min"});
}

template <typename T>
constexpr T apply_reduction(ScatterReduction reduction, T old, T update) {
  switch (reduction) {
    case ScatterReduction::add:
      return wrapping_add(old, update);
    case ScatterReduction::mul:
      return wrapping_multiply(old, update);
    case ScatterReduction::max:
      return larger(old, update);
    case ScatterReduction::min:
      return smaller(old, update);
    case ScatterReduction::none:
      break;
  }
  return update;
}

/// ScatterElements' way through its updates.
struct ScatterWalk {
  /// Of the data's axis that the indices choose along.
  int64_t size = 0;
  int64_t stride = 0;
  /// Its operands are the updates, the indices, and the data without that axis.
  StridedWalk<3> walk;

  ScatterWalk(Inputs inputs, int64_t axis)
      : walk(set_up(inputs, resolve_axis(axis, inputs[0].shape().rank()))) {}

  /// One index serves the whole of each innermost run.
  bool moves_runs() const { return walk.axis(0).strides == StridedWalk<3>::Offsets{1, 0, 1}; }

 private:
  StridedWalk<3> set_up(Inputs inputs, int axis) {
    const Shape& data = inputs[0].shape();
    Strides strides = strides_of(data);
    size = data[axis];
    stride = std::exchange(strides[axis], 0);
    return {inputs[2].shape(),
            {strides_of(inputs[2].shape()), strides_within(inputs[1], data.rank()), strides}};
  }
};

}  // namespace tare::internal
