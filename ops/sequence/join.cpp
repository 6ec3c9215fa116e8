// ConcatFromSequence.
#include "core/op/engine.h"
#include "ops/sequence/part_copies.h"
#include "ops/sequence/sequence.h"
#include "ops/shape/concat.h"

namespace tare::internal {
namespace {

class JoinKernel final : public SimpleKernel {
 public:
  explicit JoinKernel(const Node& node)
      : axis_(node.required("axis")), adds_axis_(node.flag("new_axis")) {}

 private:
  void run(KernelContext& context) const override {
    const Sequence sequence(context.input(0), context.host());
    const std::span parts = sequence.tensors();
    TARE_CHECK(!parts.empty(), "the sequence is empty, so there is nothing to join");
    const Shape& first = parts[0].shape();
    const int axis = resolve_axis(axis_, first.rank() + (adds_axis_ ? 1 : 0));
    Shape shape = first;
    for (const Tensor& part : parts.subspan(1)) {
      TARE_CHECK(!adds_axis_ || part.shape() == first, "cannot stack {} and {}", first.to_string(),
                 part.shape().to_string());
      shape = adds_axis_ ? shape : joined_shape(shape, part.shape(), axis);
    }
    if (adds_axis_) {
      shape = concatenate(concatenate(sub_shape(first, 0, axis), {sequence.length()}),
                          sub_shape(first, axis, first.rank()));
    }
    context.output(0) =
        joined_parts(parts, parts[0].type(), shape, count_between(shape, 0, axis), context.host());
  }

  int64_t axis_;
  bool adds_axis_;
};

TARE_OP(ConcatFromSequence)
    .since(11)
    .input("input_sequence", is::sequence)
    .attributes<int64_t>({"axis", "new_axis"});
TARE_KERNEL(ConcatFromSequence, cpu, JoinKernel).anywhere();

}  // namespace
}  // namespace tare::internal
