// ScatterElements and ScatterND on the CPU. Updates go in order, so the last of a repeated index
// wins and sums come out the same in every run.
#include <algorithm>

#include "ops/cpu/strided_copy.h"
#include "ops/shape/indices_cpu.h"
#include "ops/shape/scatter.h"

namespace tare::internal {
namespace {

/// Copies the data and calls `scatter(update)`, where `update(target, source, length)` applies the
/// node's reduction to a run of elements at those offsets.
void with_update(const StridedCopy& copy_data, ScatterReduction reduction, KernelContext& context,
                 const auto& scatter) {
  const Tensor& updates = context.input(2);
  Tensor& output = context.output(0);
  copy_data(context.input(0), output, context.threads());
  if (updates.element_count() == 0) {
    return;
  }
  if (reduction == ScatterReduction::none) {
    visit_by_size(output.type(), [&]<typename T>() {
      scatter([&](int64_t target, int64_t source, int64_t length) {
        std::copy_n(elements<T>(updates) + source, length, elements<T>(output) + target);
      });
    });
    return;
  }
  NumberTypes::visit(output.type(), [&]<typename T>() {
    scatter([&](int64_t target, int64_t source, int64_t length) {
      T* out = elements<T>(output) + target;
      std::transform(out, out + length, elements<T>(updates) + source, out,
                     [&](T old, T update) { return apply_reduction(reduction, old, update); });
    });
  });
}

class ScatterElementsCpu final : public Kernel {
 public:
  explicit ScatterElementsCpu(const Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)), reduction_(scatter_reduction(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const StridedCopy copy_data(BlockMove::whole(shapes.input(0), shapes.output(0)));
    const ScatterWalk scatter(shapes.inputs(), axis_);
    return {
        [this, copy_data, scatter](KernelContext& context) { run(copy_data, scatter, context); }};
  }

 private:
  void run(const StridedCopy& copy_data, const ScatterWalk& scatter, KernelContext& context) const {
    const Indices indices(context.input(1));
    with_update(copy_data, reduction_, context, [&](const auto& update) {
      using Walk = StridedWalk<3>;
      const Walk& walk = scatter.walk;
      const auto update_run = [&](const Walk::Offsets& at, int64_t length) {
        update(at[2] + indices.at(at[1], scatter.size) * scatter.stride, at[0], length);
      };
      if (scatter.moves_runs()) {
        walk.for_each_run(0, walk.element_count(), update_run);
      } else {
        walk.for_each_element(0, walk.element_count(),
                              [&](const Walk::Offsets& at) { update_run(at, 1); });
      }
    });
  }

  int64_t axis_;
  ScatterReduction reduction_;
};

class ScatterNdCpu final : public Kernel {
 public:
  explicit ScatterNdCpu(const Node& node) : reduction_(scatter_reduction(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const StridedCopy copy_data(BlockMove::whole(shapes.input(0), shapes.output(0)));
    const Shape& data = shapes.input(0).shape();
    const Shape& tuples = shapes.input(1).shape();
    const auto depth = static_cast<int>(tuples[tuples.rank() - 1]);
    const Shape axes = sub_shape(data, 0, depth);
    const int64_t block = count_between(data, depth, data.rank());
    const int64_t count = count_between(tuples, 0, tuples.rank() - 1);
    return {[=, this](KernelContext& context) {
      const Indices indices(context.input(1));
      with_update(copy_data, reduction_, context, [&](const auto& update) {
        for (int64_t tuple = 0; tuple < count; ++tuple) {
          update(indices.tuple_at(tuple, axes) * block, tuple * block, block);
        }
      });
    }};
  }

 private:
  ScatterReduction reduction_;
};

std::optional<std::string> unless_it_reduces_numbers(const EngineRequest& request) {
  const DataType type = main_type(request.model, request.node);
  if (scatter_reduction(request.node) == ScatterReduction::none ||
      std::ranges::count(NumberTypes::values, type) > 0) {
    return std::nullopt;
  }
  return fmt::format("has no reductions of {}", name_of(type));
}

template <typename KernelType>
EngineBuilder scattering(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<KernelType>)
      .unless(unless_it_reduces_numbers)
      .in_place();
}

TARE_ENGINE = scattering<ScatterElementsCpu>("ScatterElements");
TARE_ENGINE = scattering<ScatterElementsCpu>("tare.ScatterExpanded");
TARE_ENGINE = scattering<ScatterNdCpu>("ScatterND");

}  // namespace
}  // namespace tare::internal
