// The operators that the random ones are made of. `tare.Draw` gives a new key each time that it
// runs, and the others are ordinary functions of that key.
#include "ops/random/sampling.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

/// `site` is its place among the model's draws, which `number_draws` fills in.
TARE_OP(tare.Draw)
    .outputs({DataType::int64})
    .attributes<int64_t>({"seed", "site"})
    .shape([](const Node&, Inputs) { return Shape{2}; })
    .random();

class DrawKernel final : public SimpleKernel {
 public:
  explicit DrawKernel(const Node& node) : node_(node) {}

 private:
  void run(KernelContext& context) const override {
    const Draw draw = context.host().draw(node_);
    // Nodes that have the same seed of their own give the same numbers, as in ONNX Runtime.
    const auto* own_seed = node_.find<int64_t>("seed");
    const RandomBits of_the_node =
        own_seed != nullptr
            ? philox(static_cast<uint64_t>(*own_seed), {draw.run, ~uint64_t{0}})
            : philox(draw.seed, {draw.run, static_cast<uint64_t>(node_.required("site"))});
    const RandomBits key = philox(of_the_node[0], {draw.turn, of_the_node[1]});
    copy_bytes(key.data(), sizeof(key), context.output(0).data());
  }

  const Node& node_;
};

void type_from_dtype(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  model.values[node.outputs[0]].type = data_type_from_onnx(node.required("dtype"));
}

SchemaBuilder noise(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("key", is::index)
      .input("shape", is::sizes)
      .attributes<int64_t>({"dtype"})
      .types(type_from_dtype)
      .shape([](const Node&, Inputs inputs) { return Shape(read_integers(inputs[1])); });
}

Shape picked_classes_shape(const Node& node, Inputs inputs) {
  const Shape& logits = inputs[0].shape();
  TARE_CHECK(logits.rank() == 2 && logits[1] >= 1,
             "expected an input of shape [batch, classes], but got {}", logits.to_string());
  TARE_CHECK(node.required("dtype") == static_cast<int64_t>(DataType::int64) ||
                 logits[1] <= std::numeric_limits<int32_t>::max(),
             "{} classes are too many for int32", logits[1]);
  return {logits[0], node.required("sample_size")};
}

TARE_SCHEMA = noise("tare.NormalNoise").attributes<float>({"mean", "scale"});
TARE_SCHEMA = noise("tare.UniformNoise").attributes<float>({"high", "low"});
TARE_OP(tare.PickClasses)
    .input("logits")
    .input("key", is::index)
    .attributes<int64_t>({"dtype", "sample_size"})
    .types(type_from_dtype)
    .shape(picked_classes_shape);

// The host makes the key for every device, so a captured graph reads it and cannot freeze it.
TARE_KERNEL(tare.Draw, cpu, DrawKernel).anywhere();
TARE_KERNEL(tare.NormalNoise, cpu, NoiseKernel<OnCpu, true>).types(NoiseTypes::values);
TARE_KERNEL(tare.UniformNoise, cpu, NoiseKernel<OnCpu, false>).types(NoiseTypes::values);
TARE_KERNEL(tare.PickClasses, cpu, PickClassesKernel<OnCpu>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
