// What CumSum and CumProd mean, and their kernels on the CPU.
#include "ops/reduce/cumulative.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape cumulative_shape(const Node& /*node*/, Inputs inputs) {
  cumulative_axis(inputs);
  return inputs[0].shape();
}

SchemaBuilder cumulative(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("x")
      .input("axis", is::sizes)
      .attributes<int64_t>({"exclusive", "reverse"})
      .shape(cumulative_shape);
}

TARE_SCHEMA = cumulative("CumSum").since(11);
TARE_SCHEMA = cumulative("CumProd").since(26);

using Types = reduce::Summing::Types;
TARE_KERNEL(CumSum, cpu, CumulativeKernel<OnCpu, reduce::ReduceSum, Types>)
    .types(Types::values)
    .in_place();
TARE_KERNEL(CumProd, cpu, CumulativeKernel<OnCpu, reduce::ReduceProd, Types>)
    .types(Types::values)
    .in_place();

}  // namespace
}  // namespace tare::internal
