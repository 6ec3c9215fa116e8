// ScatterElements and ScatterND on the CPU. Updates go in order, so the last of a repeated index
// wins and sums come out the same in every run.
#include <algorithm>

#include "core/tensor/strided_walk.h"
#include "ops/cpu/strided_copy.h"
#include "ops/elementwise/expression.h"
#include "ops/shape/indices_cpu.h"

namespace tare::internal {
namespace {

enum class Reduction : uint8_t { none, add, mul, max, min };

Reduction reduction_of(const Node& node) {
  return node.choice<Reduction>("reduction", {"none", "add", "mul", "max", "min"});
}

/// Calls `scatter(update)`, where `update(target, source, length)` applies the node's reduction to
/// a run of elements at those offsets.
void with_update(Reduction reduction, KernelContext& context, const auto& scatter) {
  const Tensor& updates = context.input(2);
  Tensor& output = context.output(0);
  copy_tensor(context.input(0), output, context.threads());
  if (updates.element_count() == 0) {
    return;
  }
  if (reduction == Reduction::none) {
    visit_by_size(output.type(), [&]<typename T>() {
      scatter([&](int64_t target, int64_t source, int64_t length) {
        std::copy_n(elements<T>(updates) + source, length, elements<T>(output) + target);
      });
    });
    return;
  }
  NumberTypes::visit(output.type(), [&]<typename T>() {
    const std::array<T (*)(T, T), 4> reductions{wrapping_add<T>, wrapping_multiply<T>, larger<T>,
                                                smaller<T>};
    scatter([&](int64_t target, int64_t source, int64_t length) {
      T* out = elements<T>(output) + target;
      std::transform(out, out + length, elements<T>(updates) + source, out,
                     reductions[static_cast<size_t>(reduction) - 1]);
    });
  });
}

class ScatterElementsCpu final : public Kernel {
 public:
  explicit ScatterElementsCpu(const Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)), reduction_(reduction_of(node)) {}

  void run(KernelContext& context) const override {
    const Shape& data = context.input(0).shape();
    const Shape& updates = context.input(2).shape();
    const int axis = resolve_axis(axis_, data.rank());
    Strides strides = strides_of(data);
    const int64_t step = std::exchange(strides[axis], 0);
    const Indices indices(context.input(1));
    with_update(reduction_, context, [&](const auto& update) {
      using Walk = StridedWalk<3>;
      const Walk walk(
          updates, {strides_of(updates), strides_within(context.input(1), data.rank()), strides});
      const auto update_run = [&](const Walk::Offsets& at, int64_t length) {
        update(at[2] + indices.at(at[1], data[axis]) * step, at[0], length);
      };
      if (walk.axis(0).strides == Walk::Offsets{1, 0, 1}) {  // One index serves a whole run.
        walk.for_each_run(0, walk.element_count(), update_run);
      } else {
        walk.for_each_element(0, walk.element_count(),
                              [&](const Walk::Offsets& at) { update_run(at, 1); });
      }
    });
  }

 private:
  int64_t axis_;
  Reduction reduction_;
};

class ScatterNdCpu final : public Kernel {
 public:
  explicit ScatterNdCpu(const Node& node) : reduction_(reduction_of(node)) {}

  void run(KernelContext& context) const override {
    const Shape& data = context.input(0).shape();
    const Shape& tuples = context.input(1).shape();
    const auto depth = static_cast<int>(tuples[tuples.rank() - 1]);
    const Shape axes = sub_shape(data, 0, depth);
    const int64_t block = count_between(data, depth, data.rank());
    const int64_t count = count_between(tuples, 0, tuples.rank() - 1);
    const Indices indices(context.input(1));
    with_update(reduction_, context, [&](const auto& update) {
      for (int64_t tuple = 0; tuple < count; ++tuple) {
        update(indices.tuple_at(tuple, axes) * block, tuple * block, block);
      }
    });
  }

 private:
  Reduction reduction_;
};

TARE_KERNEL(ScatterElements, cpu, ScatterElementsCpu).in_place();
TARE_ENGINE =
    EngineBuilder("tare.ScatterExpanded", DeviceKind::cpu, create_kernel<ScatterElementsCpu>)
        .in_place();
TARE_KERNEL(ScatterND, cpu, ScatterNdCpu).in_place();

}  // namespace
}  // namespace tare::internal
