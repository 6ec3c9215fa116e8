// Turns a sequence into the two tensors that stand for it at a model's edge, and back.
#include "core/graph/containers.h"
#include "core/op/engine.h"
#include "ops/sequence/container_schemas.h"
#include "ops/sequence/part_copies.h"
#include "ops/sequence/sequence.h"

namespace tare::internal {
namespace {

class UnflattenKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    KernelHost& host = context.host();
    const FlatSequence flat{context.input(0), context.input(1)};
    if (is_nothing(flat.elements)) {
      TARE_CHECK(flat.shapes.shape()[0] == 0, "the sequence has shapes, and no elements are given");
      context.output(0) = flat.elements;
      return;
    }
    Sequence sequence(flat.elements.type(), host, flat.shapes.shape()[0]);
    // Copies, since kernels may count on a tensor's alignment.
    for_each_tensor(flat, [&](const Tensor& view) {
      sequence.append(copy_of_part(view, {1, view.element_count()}, 0, view.shape(), host));
    });
    context.output(0) = sequence.handle();
  }
};

class FlattenKernel final : public SimpleKernel {
 public:
  explicit FlattenKernel(const Node& node) : may_be_nothing_(node.flag("optional")) {}

 private:
  void run(KernelContext& context) const override {
    KernelHost& host = context.host();
    const Tensor& handle = context.input(0);
    if (may_be_nothing_ && is_nothing(handle)) {
      context.output(0) = handle;
      context.output(1) = table_of_shapes({}, host.memory());
      return;
    }
    const Sequence sequence(handle, host);
    int64_t total = 0;
    for (const Tensor& tensor : sequence.tensors()) {
      total = checked_add(total, tensor.element_count());
    }
    context.output(0) = joined_parts(sequence.tensors(), handle.type(), {total}, 1, host);
    context.output(1) = table_of_shapes(sequence.tensors(), host.memory());
  }

  bool may_be_nothing_;
};

void unflattened_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
  gives_a_sequence(model, node, check_body);
  model.values[node.outputs[0]].container.is_optional = node.flag("optional");
}

TARE_OP(tare.UnflattenSequence)
    .input("elements")
    .input("shapes", is::sizes)
    .attributes<int64_t>({"optional"})
    .types(unflattened_type);
TARE_KERNEL(tare.UnflattenSequence, cpu, UnflattenKernel).anywhere();

TARE_OP(tare.FlattenSequence)
    .input("sequence", is::sequence)
    .attributes<int64_t>({"optional"})
    .outputs({DataType::undefined, DataType::int64}, 2);
TARE_KERNEL(tare.FlattenSequence, cpu, FlattenKernel).anywhere();

}  // namespace
}  // namespace tare::internal
