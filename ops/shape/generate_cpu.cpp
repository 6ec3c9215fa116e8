// Shape, Size, ConstantOfShape and Range on the CPU.
#include <algorithm>
#include <utility>

#include "ops/cpu/strided_copy.h"
#include "ops/elementwise/expression.h"
#include "ops/shape/generate.h"

namespace tare::internal {
namespace {

class ShapeCpu final : public Kernel {
 public:
  explicit ShapeCpu(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[sizes = selected_sizes(node_, shapes.input(0).shape())](KernelContext& context) {
      std::ranges::copy(sizes, elements<int64_t>(context.output(0)));
    }};
  }

 private:
  const Node& node_;
};

class SizeCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    *elements<int64_t>(context.output(0)) = context.input(0).element_count();
  }
};

class ConstantOfShapeCpu final : public SimpleKernel {
 public:
  explicit ConstantOfShapeCpu(const Node& node)
      : constant_(node.attribute<ConstantPointer>("value", nullptr)) {}

  void prepare(Preparation& preparation) override {
    if (constant_) {
      value_ = preparation.load(*std::exchange(constant_, nullptr));
    }
  }

  void run(KernelContext& context) const override {
    fill_tensor(is_present(value_) ? &value_ : nullptr, context.output(0), context.threads());
  }

 private:
  ConstantPointer constant_;
  Tensor value_;
};

class RangeCpu final : public SimpleKernel {
 public:
  using Types = FloatTypes::With<int16_t, int32_t, int64_t>;

  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    Types::visit(output.type(), [&]<typename T>() {
      const T start = *elements<T>(context.input(0));
      const T delta = *elements<T>(context.input(2));
      for (int64_t index = 0; index < output.element_count(); ++index) {
        elements<T>(output)[index] =
            wrapping_add(start, wrapping_multiply(static_cast<T>(index), delta));
      }
    });
  }
};

TARE_KERNEL(Shape, cpu, ShapeCpu).layouts(Reads::any, Writes::row_major).anywhere();
TARE_KERNEL(Size, cpu, SizeCpu).layouts(Reads::any, Writes::row_major).anywhere();
TARE_KERNEL(ConstantOfShape, cpu, ConstantOfShapeCpu);
TARE_KERNEL(Range, cpu, RangeCpu).types(RangeCpu::Types::values);

}  // namespace
}  // namespace tare::internal
