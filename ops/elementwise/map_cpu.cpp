#include "ops/elementwise/map_cpu.h"

#include <algorithm>
#include <vector>

#include "ops/cpu/on_cpu.h"
#include "ops/elementwise/broadcast.h"
#include "ops/elementwise/expression.h"
#include "ops/shape/copy_kernels.h"

namespace tare::internal {
namespace {

void expect_no_zero(const Tensor& integers) {
  visit_by_size(integers.type(), [&]<typename T>() {
    const std::span values(elements<T>(integers), integers.element_count());
    TARE_CHECK(std::ranges::count(values, 0) == 0, "{}", division_by_zero);
  });
}

}  // namespace

BoundKernel bind_map(MapLoop loop, const void* expression) {
  return {[=](KernelContext& context) {
    context.threads().for_ranges(
        context.output(0).element_count(), 1,
        [&](int64_t begin, int64_t end) { loop(expression, context, begin, end); });
  }};
}

BoundKernel bind_combination(const KernelShapes& shapes, CombineLoop loop, const void* expression,
                             bool divides) {
  if (shapes.inputs().size() == 1) {
    return bind_copy<OnCpu>(BlockMove::whole(shapes.input(0), shapes.output(0)));
  }
  std::vector<Combination::Walk> walks;
  for (size_t index = 1; index < shapes.inputs().size(); ++index) {
    walks.push_back(combination_walk(shapes, index));
  }
  return {[loop, expression, divides, walks = std::move(walks)](KernelContext& context) {
    if (divides) {
      expect_no_zero(context.input(1));
    }
    Tensor& output = context.output(0);
    const void* left = context.input(0).data();
    for (size_t index = 0; index < walks.size(); ++index, left = output.data()) {
      const Combination::Walk& walk = walks[index];
      const Combination job{expression,
                            output.data(),
                            left,
                            context.input(index + 1).data(),
                            walk.axis(0).strides[1],
                            walk.axis(0).strides[2]};
      context.threads().for_ranges(output.element_count(), 1, [&](int64_t begin, int64_t end) {
        walk.for_each_run(begin, end, [&](const Combination::Walk::Offsets& at, int64_t length) {
          loop(job, at, length);
        });
      });
    }
  }};
}

}  // namespace tare::internal
