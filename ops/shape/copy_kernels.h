// The kernels that are strided copies, for every device: Transpose, Slice, Expand, Concat, Split
// and changes of layout.
#pragma once

#include <vector>

#include "core/op/kernel.h"
#include "ops/shape/block_move.h"
#include "ops/shape/rearrange.h"

namespace tare::internal {

/// From the first input to the first output.
template <typename On>
BoundKernel bind_copy(const BlockMove& move) {
  return {[copy = typename On::Copy(move)](KernelContext& context) {
    On(context).copy(copy, context.input(0), context.output(0));
  }};
}

inline BlockMove move_of(const Selection& selection, const Tensor& output) {
  return {
      output.type(), selection.shape, {selection.offset, selection.strides}, Region::whole(output)};
}

template <typename On>
class CopyKernel final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_copy<On>(BlockMove::whole(shapes.input(0), shapes.output(0)));
  }
};

template <typename On>
class TransposeKernel final : public Kernel {
 public:
  explicit TransposeKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_copy<On>(move_of(transposed_selection(node_, shapes.input(0)), shapes.output(0)));
  }

 private:
  const Node& node_;
};

template <typename On>
class SliceKernel final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_copy<On>(move_of(sliced_selection(shapes.inputs()), shapes.output(0)));
  }
};

/// Concat, with a copy for each part.
template <typename On>
BoundKernel bind_concat(const KernelShapes& shapes, int64_t axis) {
  std::vector<typename On::Copy> copies;
  copies.reserve(shapes.inputs().size());
  PartWalker parts(shapes.output(0), axis);
  for (size_t index = 0; index < shapes.inputs().size(); ++index) {
    const Tensor& part = shapes.input(index);
    copies.emplace_back(
        BlockMove{part.type(), part.shape(), Region::whole(part), parts.next(part)});
  }
  return {[copies = std::move(copies)](KernelContext& context) {
    for (size_t index = 0; index < copies.size(); ++index) {
      // A cache that grows in place starts with its past.
      if (context.input(index).data() != context.output(0).data()) {
        On(context).copy(copies[index], context.input(index), context.output(0));
      }
    }
  }};
}

template <typename On>
class SplitKernel final : public Kernel {
 public:
  explicit SplitKernel(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    std::vector<typename On::Copy> copies;
    copies.reserve(shapes.output_count());
    PartWalker parts(shapes.input(0), axis_);
    for (const Tensor& part : shapes.outputs()) {
      copies.emplace_back(
          BlockMove{part.type(), part.shape(), parts.next(part), Region::whole(part)});
    }
    return {[copies = std::move(copies)](KernelContext& context) {
      for (size_t index = 0; index < copies.size(); ++index) {
        On(context).copy(copies[index], context.input(0), context.output(index));
      }
    }};
  }

 private:
  int64_t axis_;
};

}  // namespace tare::internal
