// tare.IntegerAdd: the sum of two quantized tensors, quantized again. With no second one, it only
// takes the first to another scale. Only an idiom makes it, for the CPU.
#include "core/graph/integer_inputs.h"
#include "core/op/engine.h"
#include "core/tensor/strided_walk.h"
#include "ops/quantized/byte_loops.h"

namespace tare::internal {
namespace {

Shape integer_sum_shape(const Node& /*node*/, Inputs inputs) {
  return inputs.has(addend_input::b) ? broadcast_shapes(inputs[0].shape(), inputs[1].shape())
                                     : inputs[0].shape();
}

void integer_sum_type(Model& model, const Node& node,
                      FunctionRef<void(const Graph&)> /*check_body*/) {
  const ValueId zero = node.input(addend_input::y_zero);
  model.values[node.outputs[0]].type = zero != no_value ? model.values[zero].type : DataType::uint8;
}

class IntegerAddCpu final : public Kernel {
 public:
  explicit IntegerAddCpu(const Node& node) : bounds_(Bounds::of(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& y = shapes.output(0);
    const int rank = y.shape().rank();
    const StridedWalk<3> walk(y.shape(),
                              {strides_within(y, rank), strides_within(shapes.input(0), rank),
                               strides_within(shapes.input(shapes.inputs().has(1) ? 1 : 0), rank)});
    return {[this, walk](KernelContext& context) { run(context, walk); }};
  }

 private:
  void run(const KernelContext& context, const StridedWalk<3>& walk) const {
    namespace at = addend_input;
    const Inputs inputs = context.inputs();
    const float y_scale = *elements<float>(inputs[at::y_scale]);
    const auto operand = [&](size_t values, size_t scale, size_t zero) {
      return ScaledBytes{Bytes::of(&inputs[values]), Bytes::of(inputs.find(zero))[0],
                         *elements<float>(inputs[scale]) / y_scale};
    };
    const ScaledBytes a = operand(at::a, at::a_scale, at::a_zero);
    const ScaledBytes b =
        inputs.has(at::b) ? operand(at::b, at::b_scale, at::b_zero) : ScaledBytes{a.bytes, 0, 0};
    const Rounding rounding = Rounding::to(unsigned_shift(context.output(0).type()), y_scale,
                                           Bytes::of(inputs.find(at::y_zero))[0], bounds_);
    auto* const y = elements<uint8_t>(context.output(0));
    context.threads().for_ranges(walk.element_count(), 1, [&](int64_t begin, int64_t end) {
      if (walk.axis(0).strides == StridedWalk<3>::Offsets{1, 1, 1}) {
        walk.for_each_run(begin, end, [&](const auto& places, int64_t count) {
          add_bytes(a.from(places[1]), b.from(places[2]), count, rounding, y + places[0]);
        });
      } else {
        walk.for_each_element(begin, end, [&](const auto& places) {
          y[places[0]] = rounding(a[places[1]] + b[places[2]]);
        });
      }
    });
  }

  Bounds bounds_;
};

TARE_OP(tare.IntegerAdd)
    .since(0)
    .input("a")
    .input("b", is::any_type | is::optional)
    .input("a_scale", is::any_type)
    .input("a_zero_point", is::optional)
    .input("b_scale", is::any_type | is::optional)
    .input("b_zero_point", is::any_type | is::optional)
    .input("y_scale", is::any_type)
    .input("y_zero_point", is::any_type | is::optional)
    .attributes<float>({"max", "min"})
    .types(integer_sum_type)
    .shape(integer_sum_shape)
    .reaches(reach_elementwise);

TARE_KERNEL(tare.IntegerAdd, cpu, IntegerAddCpu)
    .named("simd", 10)
    .types(ByteTypes::values)
    .layouts(Reads::any_everywhere, Writes::like_input)
    .in_place(2);

}  // namespace
}  // namespace tare::internal
