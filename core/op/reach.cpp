#include "core/op/reach.h"

#include <numeric>

#include "core/tensor/axes.h"

namespace tare::internal {

int broadcast_axis(const Shape& input, const Shape& output, int axis) {
  const int own = axis - output.rank() + input.rank();
  return own >= 0 && input[own] > 1 ? own : Reach::whole;
}

std::optional<Reach> reach_elementwise(const Node& /*node*/, Inputs inputs, const Shape& output,
                                       int axis) {
  Reach reach;
  for (size_t index = 0; index < inputs.size(); ++index) {
    reach.axes.push_back(inputs.has(index) ? broadcast_axis(inputs[index].shape(), output, axis)
                                           : Reach::whole);
  }
  return reach;
}

std::optional<Reach> reach_of_a_view(const Node& /*node*/, Inputs inputs, const Shape& output,
                                     int axis) {
  const Shape& input = inputs[0].shape();
  for (int own = 0; own < input.rank(); ++own) {
    const int64_t pieces = std::gcd(input[own], output[axis]);
    if (pieces > 1 && count_between(input, 0, own) == count_between(output, 0, axis)) {
      return Reach{{own}, input[own] / pieces, output[axis] / pieces};
    }
  }
  return std::nullopt;
}

}  // namespace tare::internal
