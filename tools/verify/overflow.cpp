#include "tools/verify/overflow.h"

#include <algorithm>
#include <cmath>

#include "core/compare/elements.h"
#include "core/device/host_memory.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

bool has_lost_a_number(const Tensor& actual, const Tensor& expected) {
  const std::span ours = actual.values<float>();
  return !std::ranges::equal(ours, expected.values<float>(), [](float our, float their) {
    return std::isfinite(our) || !std::isfinite(their);
  });
}

/// Rounding before it can carry a value over the edge from a little way inside.
bool passes_the_range(const Tensor& tensor, DataType type) {
  return largest_magnitude(tensor) > 0.9 * largest_finite(type);
}

/// Says which of the step's tensors is too large, and its range; empty if none is.
std::string too_large_in(const Model& model, const Node& step, const Tensor& expected) {
  if (passes_the_range(expected, step.precision)) {
    return "unrounded it is " + statistics_of(expected);
  }
  std::string found;
  for_each_node(model.graph, [&](const Node& node) {
    if (node.name != step.name && std::ranges::count(step.absorbed, node.name) == 0) {
      return;
    }
    for (const ValueId id : node.inputs) {
      const ConstantPointer constant = model.constant(id);
      const Tensor weights = constant && is_float(constant->type)
                                 ? constant->load({host_memory({}, {}).allocator, Purpose::weights})
                                 : Tensor();
      if (is_present(weights) && passes_the_range(weights, step.precision)) {
        found = fmt::format("its weight '{}' is {}", model.values[id].name, statistics_of(weights));
      }
    }
  });
  return found;
}

}  // namespace

DataType precision_of(const Program& program) {
  DataType precision = DataType::float32;
  for_each_node(program.model().graph, [&](const Node& node) {
    if (is_half(node.precision) && node.op != "Cast" && precision != DataType::bfloat16) {
      precision = node.precision;
    }
  });
  return precision;
}

std::optional<Divergence> find_overflow(const Model& model, const Program& subject,
                                        const TensorMap& inputs, const TensorLog& reference) {
  if (!is_half(precision_of(subject))) {
    return std::nullopt;
  }
  std::optional<Findings::Failure> first;
  const auto look = [&](const Visit& visit, ValueId id, const LiveTensor& live) {
    if (first || !is_half(visit.node->precision) || !is_float(live.tensor().type())) {
      return;
    }
    const ValueId original = subject.model().original_of(id);
    const Tensor wide = placeholder(DataType::float32, {});
    const Tensor expected = in_type_of(wide, inputs.contains(subject.model().values[original].name)
                                                 ? inputs.at(subject.model().values[original].name)
                                                 : reference.find(original, visit.turn));
    if (!is_present(expected) || expected.shape() != live.tensor().shape() ||
        !has_lost_a_number(live.copy_like(wide), expected)) {
      return;
    }
    if (const std::string cause = too_large_in(model, *visit.node, expected); !cause.empty()) {
      first = {
          visit, id,
          compare_elements(subject.model().values[id].name, live.copy_like(wide), expected, {})};
      first->difference.message =
          fmt::format("{}, and {} ends at {:.5g}", cause, name_of(visit.node->precision),
                      largest_finite(visit.node->precision));
    }
  };
  try {
    watch_run(subject, inputs, {look});
  } catch (const Error&) {
    if (!first) {
      throw;  // Otherwise it is what comes of the overflow.
    }
  }
  if (!first) {
    return std::nullopt;
  }
  // The input of a Cast that only rounds for its node is no input of that node.
  const bool is_rounding = op_to_report(*first->visit.node) != first->visit.node->op;
  return describe_divergence(
      Divergence::Cause::overflow, subject.model(), *first,
      is_rounding ? CapturedInputs() : capture_inputs(subject, inputs, first->visit));
}

}  // namespace tare::internal
