// A plug-in that outranks one operator's kernel with a wrong one, on the CPU or on CUDA. It
// computes on the host, so it serves the simulator and a real GPU alike.
//   WRONG_KERNEL=OP,DEVICE,FAULT, where FAULT is "unfused" or a factor for the result.
#include <cstdlib>
#include <sstream>

#include "core/op/device_queue.h"
#include "core/passes/evaluator.h"
#include "tare/c_api.h"

namespace tare::internal {
namespace {

class WrongKernel final : public SimpleKernel {
 public:
  WrongKernel(const Node& node, float factor) : node_(node), factor_(factor) {}

  void run(KernelContext& context) const override {
    DeviceQueue* device = context.host().device();
    Model model;
    Node plain{node_.name, node_.op, node_.opset, {}, {}, node_.attributes};
    Evaluator::Tensors inputs;
    for (size_t index = 0; index < context.inputs().size(); ++index) {
      const Tensor* input = context.inputs().find(index);
      plain.inputs.push_back(input != nullptr ? model.add_value({.type = input->type()})
                                              : no_value);
      inputs.push_back(input != nullptr ? *input : Tensor());
      inputs.back() = device != nullptr ? device->download(inputs.back()) : inputs.back();
    }
    plain.outputs = {model.add_value({.type = context.output(0).type()})};
    Tensor result = Evaluator(model, plain).run(inputs, context.host().memory()).front();
    for (float& value : result.values<float>()) {
      value *= factor_;
    }
    if (is_on_host(context.output(0))) {
      copy_bytes(result.data(), result.byte_count(), context.output(0).data());
    } else {
      device->copy(result, context.output(0));
      device->wait();
    }
  }

 private:
  const Node& node_;
  float factor_;
};

EngineBuilder from_environment() {
  std::istringstream words(std::getenv("WRONG_KERNEL"));  // NOLINT(concurrency-mt-unsafe)
  std::array<std::string, 3> parts;
  for (std::string& part : parts) {
    std::getline(words, part, ',');
  }
  // "unfused" claims to apply an activation, and does not.
  const bool is_unfused = parts[2] == "unfused";
  const float factor = is_unfused ? 1 : std::stof(parts[2]);
  return EngineBuilder(
             parts[0], Device::parse(parts[1]).kind,
             [factor](const Node& node) { return std::make_unique<WrongKernel>(node, factor); })
      .named("planted", 1000)
      .accepts(is_unfused ? fused::activation : 0);
}

TARE_ENGINE = from_environment();

}  // namespace
}  // namespace tare::internal

const tare_allocator* tare_plugin_allocator(uint32_t /*index*/) { return nullptr; }
