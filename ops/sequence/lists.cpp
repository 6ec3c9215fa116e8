// The operators that make, read and change a sequence without touching an element of its tensors.
#include "core/op/engine.h"
#include "ops/sequence/container_schemas.h"
#include "ops/sequence/sequence.h"

namespace tare::internal {
namespace {

/// Read as the kernel runs, so that a loop's counter does not make each trip a new stage.
int64_t position_or(const KernelContext& context, size_t input, int64_t fallback) {
  return context.inputs().has(input)
             ? scalar_as<int64_t>(on_the_host(context.input(input), context.host()))
             : fallback;
}

void empty_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  Value& result = model.values[node.outputs[0]];
  result.type =
      data_type_from_onnx(node.attribute("dtype", static_cast<int64_t>(DataType::float32)));
  result.container = {.is_sequence = true};
}

void expand_empty(Expander& e) {
  e.give(0, empty_container(e, e.value(e.node().outputs[0]).type, {.is_sequence = true}));
}

class ConstructKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    const Inputs inputs = context.inputs();
    Sequence sequence(inputs[0].type(), context.host(), std::ssize(inputs));
    for (size_t index = 0; index < inputs.size(); ++index) {
      sequence.append(inputs[index]);
    }
    context.output(0) = sequence.handle();
  }
};

class InsertKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    const Sequence old(context.input(0), context.host());
    const int64_t length = old.length();
    const int64_t position = resolve_position(position_or(context, 2, length), length, length);
    Sequence result = old;
    if (position < length) {
      result = {context.input(0).type(), context.host(), length + 1};
      result.append(old.tensors().first(position));
    }
    result.append(context.input(1));
    result.append(old.tensors().subspan(position));
    context.output(0) = result.handle();
  }
};

class EraseKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    const Sequence old(context.input(0), context.host());
    const int64_t length = old.length();
    const int64_t position = resolve_position(position_or(context, 1, -1), length, length - 1);
    Sequence result(context.input(0).type(), context.host(), length);
    result.append(old.tensors().first(position));
    result.append(old.tensors().subspan(position + 1));
    context.output(0) = result.handle();
  }
};

class AtKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    const Sequence sequence(context.input(0), context.host());
    const int64_t length = sequence.length();
    context.output(0) =
        sequence.tensors()[resolve_position(position_or(context, 1, 0), length, length - 1)];
  }
};

class LengthKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    context.output(0) = context.host().memory().make(DataType::int64, {});
    *elements<int64_t>(context.output(0)) = Sequence(context.input(0), context.host()).length();
  }
};

SchemaBuilder on_a_sequence(std::string op) {
  return SchemaBuilder(std::move(op)).since(11).input("input_sequence", is::sequence);
}

TARE_OP(SequenceEmpty)
    .since(11)
    .attributes<int64_t>({"dtype"})
    .types(empty_type)
    .expands(expand_empty);
TARE_OP(SequenceConstruct).since(11).input("inputs", is::repeated).types(gives_a_sequence);
TARE_SCHEMA = on_a_sequence("SequenceInsert")
                  .input("tensor")
                  .input("position", is::index | is::optional)
                  .types(gives_a_sequence);
TARE_SCHEMA = on_a_sequence("SequenceErase")
                  .input("position", is::index | is::optional)
                  .types(gives_a_sequence);
TARE_SCHEMA = on_a_sequence("SequenceAt").input("position", is::index);
TARE_SCHEMA = on_a_sequence("SequenceLength").outputs({DataType::int64});

TARE_KERNEL(SequenceConstruct, cpu, ConstructKernel).anywhere();
TARE_KERNEL(SequenceInsert, cpu, InsertKernel).anywhere();
TARE_KERNEL(SequenceErase, cpu, EraseKernel).anywhere();
TARE_KERNEL(SequenceAt, cpu, AtKernel).anywhere();
TARE_KERNEL(SequenceLength, cpu, LengthKernel).anywhere();

}  // namespace
}  // namespace tare::internal
