#include "tools/inputs/array_input.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/join.h"
#include "core/compare/elements.h"
#include "core/graph/ports.h"
#include "core/tensor/axes.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

using Dimensions = std::vector<Dimension>;

bool fits(const Dimensions& dimensions, const Shape& shape) {
  return std::ranges::equal(dimensions, shape, [](const Dimension& dimension, int64_t size) {
    return dimension.size.value_or(size) == size;
  });
}

/// Many exports leave every size free. A convolution that reads the input still fixes its channels.
Port with_channels(const Model& model, Port port) {
  for (const Node& node : model.graph.nodes) {
    if (node.op != "Conv" || node.inputs.size() < 2 || node.inputs[0] == no_value ||
        model.values[node.inputs[0]].name != port.name) {
      continue;
    }
    const ConstantPointer weights = model.constant(node.inputs[1]);
    const int rank = weights ? weights->shape.rank() : 0;
    Dimensions dimensions = port.shape.value_or(Dimensions(rank));
    if (rank >= 3 && std::ssize(dimensions) == rank && !dimensions[1].size) {
      dimensions[1].size = checked_multiply(weights->shape[1], node.attribute<int64_t>("group", 1));
      port.shape = dimensions;
      break;
    }
  }
  return port;
}

/// Empty if there is nothing simple to suggest.
std::string mend_for(const Dimensions& wanted, Shape shape) {
  const int rank = static_cast<int>(wanted.size());
  const bool lacks_batch = shape.rank() + 1 == rank && rank <= Shape::max_rank;
  if (lacks_batch) {
    shape = concatenate({1}, shape);
    if (fits(wanted, shape)) {
      return "it lacks the batch axis, so save array[None]";
    }
  }
  if (rank < 3 || shape.rank() != rank) {
    return {};
  }
  // Three axes are a picture without a batch, or a batch of sequences.
  const int last = rank - 1;
  const int first = rank == 3 ? 0 : 1;
  for (const auto& [from, to] : {std::pair(last, first), {last, 1}, {first, last}, {1, last}}) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + from);
    order.insert(order.begin() + to, from);
    Shape moved;
    for (const int axis : order) {
      moved.push_back(shape[axis]);
    }
    if (wanted[to].size && fits(wanted, moved)) {
      return fmt::format(
          "it looks channels-{}, and the model takes channels-{}, so save array{}.transpose({})",
          to == last ? "first" : "last", to == last ? "last" : "first", lacks_batch ? "[None]" : "",
          join(order, [](int axis) { return std::to_string(axis); }));
    }
  }
  return {};
}

/// Holds every value of every element type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

}  // namespace

void check_array_shape(const Model& model, const Port& port, const Tensor& array) {
  const Port needed = with_channels(model, port);
  if (!needed.shape || fits(*needed.shape, array.shape())) {
    return;
  }
  const std::string mend = mend_for(*needed.shape, array.shape());
  TARE_CHECK(mend.empty(), "input '{}': expected {}, but got {}; {}", port.name, describe(needed),
             describe(array), mend);
  if (port.shape && !fits(*port.shape, array.shape())) {
    check_input(port, array.type(), array.shape());
  }
}

Tensor convert_array(const Port& port, const Tensor& array, const TensorFactory& memory) {
  // Bytes are nearly always pixels, and the model may want those in 0 to 1 or in 0 to 255.
  TARE_CHECK(array.type() != DataType::uint8 || !is_float(port.type),
             "input '{}': expected {}, but got {}; scale it as the model expects and save it as "
             "floats, or give the picture itself",
             port.name, describe(port), describe(array));
  const bool may_round = is_float(array.type()) && is_float(port.type);
  Tensor converted = memory.make(port.type, array.shape());
  for (int64_t index = 0; index < array.element_count(); ++index) {
    const auto value = element_as<Exact>(array, index);
    set_element(converted, index, value);
    const auto result = element_as<Exact>(converted, index);
    TARE_CHECK(may_round ? std::isinf(result) == std::isinf(value) : result == value,
               "input '{}' takes {}, and converting the {} array would change its value {} at "
               "flat index {}; mend the array, or convert it yourself with astype",
               port.name, name_of(port.type), name_of(array.type()), element_text(array, index),
               index);
  }
  return converted;
}

}  // namespace tare::internal
