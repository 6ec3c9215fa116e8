#include "tests/support/oracle.h"

#include <limits>

#include "core/device/host_memory.h"
#include "core/passes/check.h"
#include "core/passes/evaluator.h"
#include "core/passes/passes.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

class Oracle {
 public:
  using Tensors = std::vector<Tensor>;

  Oracle(const Model& model, const TensorFactory& memory)
      : model_(model), memory_(memory), values_(model.values.size()) {}

  Tensors run(const Graph& graph, const Tensors& inputs) {
    set(graph.inputs, inputs);
    for (const Node& node : graph.nodes) {
      set(node.outputs, run(node, get(node.inputs)));
    }
    return get(graph.outputs);
  }

 private:
  void set(const std::vector<ValueId>& ids, const Tensors& tensors) {
    for (size_t index = 0; index < ids.size(); ++index) {
      if (ids[index] != no_value) {
        values_[ids[index]] = tensors[index];
      }
    }
  }

  Tensors get(const std::vector<ValueId>& ids) const {
    Tensors tensors(ids.size());
    for (size_t index = 0; index < ids.size(); ++index) {
      if (const ValueId id = ids[index]; id != no_value) {
        tensors[index] = model_.constant(id) ? model_.constant(id)->load(memory_) : values_[id];
      }
    }
    return tensors;
  }

  Tensors run(const Node& node, const Tensors& inputs) {
    if (node.op == "If") {
      const char* role = scalar_as<bool>(inputs[0]) ? "then_branch" : "else_branch";
      return run(node.bodies[node.body_index(role)], {});
    }
    return node.op == "Loop" ? loop(node, inputs) : Evaluator(model_, node).run(inputs, memory_);
  }

  template <typename T>
  Tensor scalar(T value) const {
    Tensor tensor = memory_.make(data_type_of<T>, {});
    *elements<T>(tensor) = value;
    return tensor;
  }

  Tensors loop(const Node& node, const Tensors& inputs) {
    const Graph& body = node.bodies[0];
    const int64_t trips =
        is_present(inputs[0]) ? scalar_as<int64_t>(inputs[0]) : std::numeric_limits<int64_t>::max();
    Tensors state = inputs;
    state[1] = is_present(inputs[1]) ? inputs[1] : scalar(true);
    const size_t carried = state.size() - 2;
    std::vector<Tensors> scanned(node.outputs.size());
    for (int64_t trip = 0; trip < trips && (!is_present(inputs[1]) || scalar_as<bool>(state[1]));
         ++trip) {
      state[0] = scalar(trip);
      const Tensors results = run(body, state);
      std::copy_n(results.begin(), 1 + carried, state.begin() + 1);
      for (size_t index = carried; index < scanned.size(); ++index) {
        scanned[index].push_back(results[1 + index]);
      }
    }
    Tensors outputs(state.begin() + 2, state.end());
    for (size_t index = carried; index < scanned.size(); ++index) {
      outputs.push_back(stacked(scanned[index], model_.values[body.outputs[1 + index]].type,
                                body.declared_shapes[1 + index]));
    }
    return outputs;
  }

  Tensor stacked(const Tensors& parts, DataType type, const Shape& declared) const {
    Tensor whole = memory_.make(
        type, concatenate({std::ssize(parts)}, parts.empty() ? declared : parts[0].shape()));
    char* next = elements<char>(whole);
    for (const Tensor& part : parts) {
      copy_bytes(part.data(), part.byte_count(), next);
      next += part.byte_count();
    }
    return whole;
  }

  const Model& model_;
  const TensorFactory& memory_;
  Tensors values_;
};

}  // namespace

std::vector<Tensor> run_oracle(Model model, const TensorMap& inputs) {
  const TensorFactory memory(host_memory().allocator, Purpose::output);
  check_model(model);
  simplify(model, {.memory = memory, .optimize = false});
  std::vector<Tensor> arranged;
  arranged.reserve(model.inputs.size());
  for (const Port& port : model.inputs) {
    arranged.push_back(inputs.at(port.name));
  }
  return Oracle(model, memory).run(model.graph, arranged);
}

}  // namespace tare::internal
