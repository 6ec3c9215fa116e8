// A plug-in that outranks one operator's kernel with a wrong one, on the CPU or on CUDA. It
// computes on the host, so it serves the simulator and a real GPU alike.
//   WRONG_KERNEL=OP,DEVICE,FAULT, where FAULT is "unfused" or a factor for the result.
#include <cstdlib>
#include <sstream>

#include "core/op/device_queue.h"
#include "core/run/program.h"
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
    TensorMap inputs;
    for (size_t index = 0; index < context.inputs().size(); ++index) {
      plain.inputs.push_back(no_value);
      if (const Tensor* input = context.inputs().find(index)) {
        const std::string name = std::to_string(index);
        plain.inputs.back() = model.add_value({name, input->type()});
        model.graph.inputs.push_back(plain.inputs.back());
        model.inputs.push_back({name, input->type()});
        model.defaults.emplace_back();
        inputs[name] = device != nullptr ? device->download(*input) : *input;
      }
    }
    model.graph.outputs = plain.outputs = {model.add_value({})};
    model.outputs = {{"result"}};
    model.graph.nodes = {plain};
    Tensor result =
        Program(model, {{.threads = 1, .optimize = false}, {plain_engine}}).run(inputs).front();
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

Engine from_environment() {
  std::istringstream words(std::getenv("WRONG_KERNEL"));  // NOLINT(concurrency-mt-unsafe)
  std::array<std::string, 3> parts;
  for (std::string& part : parts) {
    std::getline(words, part, ',');
  }
  // "unfused" claims to apply an activation, and does not.
  const bool is_unfused = parts[2] == "unfused";
  const float factor = is_unfused ? 1 : std::stof(parts[2]);
  Engine engine = EngineBuilder(parts[0], Device::parse(parts[1]).kind,
                                [factor](const Node& node) {
                                  return std::make_unique<WrongKernel>(node, factor);
                                })
                      .named("planted", 1000)
                      .accepts(is_unfused ? fused::activation : 0)
                      .engine();
  engine.is_capturable = false;
  return engine;
}

const Registration registration = register_engine(from_environment());

}  // namespace
}  // namespace tare::internal

const tare_allocator* tare_plugin_allocator(uint32_t /*index*/) { return nullptr; }
