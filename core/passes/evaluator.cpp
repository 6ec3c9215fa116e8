#include "core/passes/evaluator.h"

namespace tare::internal {
namespace {

/// Offers no constant to pack, so kernels take their inputs as they come.
class LoadTimeHost final : public KernelHost, public Preparation {
 public:
  explicit LoadTimeHost(const TensorFactory& memory) : memory_(memory) {}

  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { return memory_; }
  Tensor load(const Constant& constant) override { return constant.load(memory_); }
  const Constant* constant(size_t /*input*/) const override { return nullptr; }

  std::vector<Tensor> run_body(size_t /*body*/, std::vector<Tensor> /*inputs*/) override {
    fail(ErrorCode::internal, "a nested graph cannot run while the model loads");
  }
  size_t pack(size_t /*input*/, std::string_view /*format*/, DataType /*type*/, int64_t /*count*/,
              Packer /*write*/) override {
    fail(ErrorCode::internal, "a kernel packs an input that is not constant");
  }
  ReadPart leave_in_file(size_t /*input*/) override {
    fail(ErrorCode::internal, "a kernel leaves an input in a file that is not constant");
  }

 private:
  const TensorFactory& memory_;
  ThreadPool threads_{1};
};

Node with_engine(const Model& model, Node node) {
  if (!schema_of(node).is_view) {
    node.engine = select_plain_engine(model, node);
  }
  return node;
}

std::vector<const Tensor*> pointers_to(const Evaluator::Tensors& tensors) {
  std::vector<const Tensor*> pointers;
  pointers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    pointers.push_back(is_present(tensor) ? &tensor : nullptr);
  }
  return pointers;
}

}  // namespace

Evaluator::Evaluator(const Model& model, const Node& node)
    : node_(with_engine(model, node)), operation_(model, node_, node_.engine.get()) {}

Evaluator::Tensors Evaluator::describe(const Tensors& inputs) const {
  Tensors outputs(node_.outputs.size());
  operation_.describe_outputs(Inputs(pointers_to(inputs)), outputs);
  return outputs;
}

uint64_t Evaluator::working_bytes(const Tensors& inputs, const TensorFactory& memory) const {
  LoadTimeHost host(memory);
  Tensors outputs = describe(inputs);
  uint64_t bytes =
      operation_.has_work(outputs)
          ? operation_.bind({Inputs(pointers_to(inputs)), outputs, host.threads()}).scratch_bytes
          : 0;
  for (const Tensor& output : outputs) {
    bytes += output.byte_count();
  }
  return bytes;
}

Evaluator::Tensors Evaluator::run(const Tensors& inputs, const TensorFactory& memory) {
  try {
    LoadTimeHost host(memory);
    operation_.prepare(host);
    const std::vector<const Tensor*> pointers = pointers_to(inputs);
    Tensors outputs = describe(inputs);
    if (schema().is_view) {
      outputs[0] = view_as(inputs[0], outputs[0].shape());
    } else if (operation_.has_work(outputs)) {
      const BoundKernel kernel = operation_.bind({Inputs(pointers), outputs, host.threads()});
      for (Tensor& output : outputs) {
        output = is_present(output) ? memory.make(output.type(), output.shape(), output.layout())
                                    : Tensor();
      }
      Tensor scratch = memory.make(DataType::uint8, {static_cast<int64_t>(kernel.scratch_bytes)});
      const Epilogue none;
      KernelContext context(host, Inputs(pointers), outputs, none);
      context.give_scratch({elements<std::byte>(scratch), kernel.scratch_bytes});
      kernel.run(context);
    }
    return outputs;
  } catch (...) {
    rethrow_within(node_.label());
  }
}

}  // namespace tare::internal
