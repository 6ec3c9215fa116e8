// What Unique means, and its search on the CPU.
#include "ops/reduce/unique.h"

#include <algorithm>
#include <numeric>

#include "core/op/expander.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

void expand_unique(Expander& e) {
  const Node& node = e.node();
  const std::vector<ValueId> found =
      e.add_node("tare.FindUnique", {e.input(0)}, node.attributes, 3).outputs;
  const ValueId data = node.attributes.contains("axis")
                           ? e.input(0)
                           : e.add("Reshape", {e.input(0), e.integers({-1})});
  e.give(0, e.add("Gather", {data, found[0]}, node.only({"axis"})));
  for (size_t index = 0; index < found.size(); ++index) {
    e.give(index + 1, found[index]);
  }
}

void all_are_unique(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  std::ranges::fill(outputs, Shape{unique_slices(node, inputs[0].shape()).length});
}

TARE_OP(Unique)
    .since(11)
    .input("X")
    .outputs({DataType::undefined, DataType::int64, DataType::int64, DataType::int64})
    .attributes<int64_t>({"axis", "sorted"})
    .expands(expand_unique);
// Unique's outputs after the first.
TARE_OP(tare.FindUnique)
    .input("X")
    .outputs({DataType::int64, DataType::int64, DataType::int64}, 3)
    .attributes<int64_t>({"axis", "sorted"})
    .at_most(all_are_unique);

int64_t* sort_slices(OnCpu& /*on*/, const SliceOrder& order, int64_t* slices, int64_t* /*spare*/,
                     int64_t count) {
  std::iota(slices, slices + count, int64_t{0});
  std::sort(slices, slices + count, order);
  return slices;
}

TARE_KERNEL(tare.FindUnique, cpu, FindUniqueKernel<OnCpu, sort_slices>)
    .types(NumberOrBooleanTypes::values);

}  // namespace
}  // namespace tare::internal
