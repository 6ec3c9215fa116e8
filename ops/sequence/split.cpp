// SplitToSequence, and the arithmetic that finds one of its parts without making the rest.
#include <algorithm>

#include "core/op/engine.h"
#include "core/tensor/axes.h"
#include "ops/sequence/container_schemas.h"
#include "ops/sequence/part_copies.h"
#include "ops/sequence/sequence.h"

namespace tare::internal {
namespace {

/// Where a tensor is cut.
class Cuts {
 public:
  /// `split` may be null, and is on the host.
  Cuts(const Node& node, const Shape& shape, const Tensor* split)
      : axis_(resolve_axis(node.attribute<int64_t>("axis", 0), shape.rank())),
        length_(shape[axis_]) {
    if (split == nullptr || split->shape().rank() == 0) {
      step_ = split != nullptr ? scalar_as<int64_t>(*split) : 1;
      TARE_CHECK(step_ > 0, "expected parts of size 1 or more, but got {}", step_);
      return;
    }
    TARE_CHECK(split->shape().rank() == 1, "expected one size or a list of them, but got {}",
               describe(*split));
    starts_ = {0};
    for (const int64_t size : read_integers(*split)) {
      expect_sum(size >= 0 && size <= length_ - starts_.back(), shape);
      starts_.push_back(starts_.back() + size);
    }
    expect_sum(starts_.back() == length_, shape);
  }

  int axis() const { return axis_; }
  bool is_one_by_one() const { return step_ == 1; }
  int64_t count() const {
    return step_ > 0 ? ceil_divide(length_, step_) : std::ssize(starts_) - 1;
  }
  /// That of `count()` is the end of the axis.
  int64_t start(int64_t part) const {
    if (part == count()) {
      return length_;
    }
    return step_ > 0 ? part * step_ : starts_[part];
  }

 private:
  void expect_sum(bool fits, const Shape& shape) const {
    TARE_CHECK(fits, "the sizes of the parts do not add up to axis {} of {}", axis_,
               shape.to_string());
  }

  int axis_;
  int64_t length_;
  /// 0 if the sizes are listed.
  int64_t step_ = 0;
  Integers starts_;
};

class SplitKernel final : public SimpleKernel {
 public:
  explicit SplitKernel(const Node& node) : node_(node), keeps_dims_(node.flag("keepdims", true)) {}

 private:
  void run(KernelContext& context) const override {
    KernelHost& host = context.host();
    const Tensor& whole = context.input(0);
    const bool has_split = context.inputs().has(1);
    const Tensor split = has_split ? on_the_host(context.input(1), host) : Tensor();
    Shape shape = whole.shape();
    const Cuts cuts(node_, shape, has_split ? &split : nullptr);
    const int axis = cuts.axis();
    const auto [outer, length, inner] = AxisSplit(shape, axis);
    // ONNX says that any `split` overrides `keepdims`, but PyTorch writes unbind with a split of 1.
    const bool keeps_axis = keeps_dims_ || !cuts.is_one_by_one();
    if (!keeps_axis) {
      shape = concatenate(sub_shape(shape, 0, axis), sub_shape(shape, axis + 1, shape.rank()));
    }
    Sequence sequence(whole.type(), host, cuts.count());
    for (int64_t part = 0; part < cuts.count(); ++part) {
      if (keeps_axis) {
        shape[axis] = cuts.start(part + 1) - cuts.start(part);
      }
      sequence.append(
          copy_of_part(whole, {outer, length * inner}, cuts.start(part) * inner, shape, host));
    }
    context.output(0) = sequence.handle();
  }

  const Node& node_;
  bool keeps_dims_;
};

/// Gives the count of the parts, and with a position the start and the end of that part.
class MeasureSplitKernel final : public Kernel {
 public:
  explicit MeasureSplitKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Cuts cuts(node_, shapes.input(0).shape(), shapes.inputs().find(1));
    std::array<int64_t, 3> results{cuts.count()};
    if (shapes.inputs().has(2)) {
      const int64_t part =
          resolve_position(scalar_as<int64_t>(shapes.input(2)), cuts.count(), cuts.count() - 1);
      results = {cuts.count(), cuts.start(part), cuts.start(part + 1)};
    }
    return {[results](KernelContext& context) {
      for (size_t index = 0; index < context.output_count(); ++index) {
        *elements<int64_t>(context.output(index)) = results.at(index);
      }
    }};
  }

 private:
  const Node& node_;
};

TARE_OP(SplitToSequence)
    .since(11)
    .input("input")
    .input("split", is::index | is::optional)
    .attributes<int64_t>({"axis", "keepdims"})
    .types(gives_a_sequence);
TARE_KERNEL(SplitToSequence, cpu, SplitKernel).anywhere();

TARE_OP(tare.MeasureSplit)
    .input("input", only_for_its_shape)
    .input("split", is::sizes | is::optional)
    .input("position", is::sizes | is::optional)
    .attributes<int64_t>({"axis"})
    .outputs({DataType::int64, DataType::int64, DataType::int64})
    .shapes([](const Node& /*node*/, Inputs /*inputs*/, std::span<Shape> outputs) {
      std::ranges::fill(outputs.subspan(1), Shape{1});
    });
TARE_KERNEL(tare.MeasureSplit, cpu, MeasureSplitKernel).anywhere();

}  // namespace
}  // namespace tare::internal
