// If and Loop. Their bodies are nested schedules, which the host runs.
#include <algorithm>
#include <limits>
#include <vector>

#include "core/graph/loop_attributes.h"
#include "core/op/device_queue.h"
#include "core/op/engine.h"
#include "core/tensor/axes.h"
#include "ops/control/growing_tensor.h"

namespace tare::internal {
namespace {

class IfCpu final : public SimpleKernel {
 public:
  explicit IfCpu(const Node& node)
      : chosen_(node.body_index("then_branch")), other_(node.body_index("else_branch")) {}

  void run(KernelContext& context) const override {
    std::vector<Tensor> results =
        context.host().run_body(scalar_as<bool>(context.input(0)) ? chosen_ : other_, {});
    for (size_t index = 0; index < results.size(); ++index) {
      context.output(index) = std::move(results[index]);
    }
  }

 private:
  size_t chosen_;
  size_t other_;
};

template <typename T>
Tensor make_scalar(KernelHost& host, T value) {
  Tensor tensor = host.memory().make(data_type_of<T>, {});
  *elements<T>(tensor) = value;
  return tensor;
}

class LoopCpu final : public SimpleKernel {
 public:
  explicit LoopCpu(const Node& node)
      : carried_(node.bodies[0].inputs.size() - 2),
        appended_(carried_),
        runs_every_trip_(node.flag(loop_attribute::runs_every_trip)),
        declared_shapes_(node.bodies[0].declared_shapes) {
    for (const int64_t index : node.integers(loop_attribute::appended)) {
      appended_[index] = true;
    }
  }

  void run(KernelContext& context) const override {
    const Inputs inputs = context.inputs();
    KernelHost& host = context.host();
    const int64_t trips =
        inputs.has(0) ? scalar_as<int64_t>(inputs[0]) : std::numeric_limits<int64_t>::max();
    std::vector<GrowingTensor> gathered(context.output_count(), GrowingTensor(host));
    for (size_t index = 0; index < carried_; ++index) {
      context.output(index) = inputs[2 + index];
    }

    bool condition = !inputs.has(1) || scalar_as<bool>(inputs[1]);
    // With no condition among the node's inputs, the body's is passed on but never stops the loop.
    for (int64_t trip = 0; trip < trips && (condition || !inputs.has(1)); ++trip) {
      std::vector<Tensor> arguments{make_scalar(host, trip), make_scalar(host, condition)};
      for (size_t index = 0; index < carried_; ++index) {
        // Moved, so that the body may work in place.
        arguments.push_back(appended_[index] ? Tensor() : std::move(context.output(index)));
      }
      std::vector<Tensor> results = host.run_body(0, std::move(arguments));
      condition = scalar_as<bool>(is_on_host(results[0]) ? results[0]
                                                         : host.device()->download(results[0]));
      const int64_t trips_to_come = runs_every_trip_ ? trips - trip - 1 : 0;
      for (size_t index = 0; index < gathered.size(); ++index) {
        keep(context, index, std::move(results[1 + index]), gathered[index], trips_to_come);
      }
    }

    for (size_t index = 0; index < gathered.size(); ++index) {
      Tensor& output = context.output(index);
      if (gathered[index].has_parts()) {
        output = gathered[index].finish();
      } else if (index >= carried_) {
        output = placeholder(output.type(), concatenate({0}, declared_shapes_[1 + index]));
      }
    }
  }

 private:
  void keep(KernelContext& context, size_t index, Tensor result, GrowingTensor& gathered,
            int64_t trips_to_come) const {
    if (index >= carried_) {
      gathered.append(view_as(result, concatenate({1}, result.shape())), trips_to_come);
    } else if (appended_[index]) {
      if (!gathered.has_parts()) {
        gathered.append(context.output(index), 0);
      }
      gathered.append(result, trips_to_come);
    } else {
      context.output(index) = std::move(result);
    }
  }

  size_t carried_;
  std::vector<bool> appended_;
  bool runs_every_trip_;
  std::vector<Shape> declared_shapes_;
};

TARE_KERNEL(If, cpu, IfCpu).anywhere();
TARE_KERNEL(Loop, cpu, LoopCpu).anywhere();

}  // namespace
}  // namespace tare::internal
