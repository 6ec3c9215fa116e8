// Defines an operator, com.example.Gate, and runs a model that uses it on ones.
//   gate_operator MODEL
// Gate cuts the last axis into two halves, a and b, and gives a * sigmoid(sharpness * b).
#include <algorithm>
#include <cmath>
#include <iostream>

#include "tare/op.h"
#include "tare/session.h"

namespace {

std::vector<tare::Shape> gate_shape(const tare::NodeInfo& /*node*/,
                                    std::span<const tare::Tensor> inputs) {
  tare::Shape shape = inputs[0].shape();
  if (shape.rank() == 0 || shape[shape.rank() - 1] % 2 != 0) {
    throw tare::Error(tare::ErrorCode::invalid_argument,
                      "expected a last axis of even size, but got " + shape.to_string());
  }
  shape[shape.rank() - 1] /= 2;
  return {shape};
}

class Gate final : public tare::CustomKernel {
 public:
  explicit Gate(const tare::NodeInfo& node) : sharpness_(node.attribute("sharpness", 1.0F)) {}

  void run(const tare::KernelCall& call) const override {
    const std::span input = call.inputs[0].values<float>();
    const std::span output = call.outputs[0].values<float>();
    const tare::Shape& shape = call.outputs[0].shape();
    const auto half = static_cast<size_t>(shape[shape.rank() - 1]);
    for (size_t index = 0; index < output.size(); ++index) {
      const size_t source = index / half * 2 * half + index % half;
      output[index] = input[source] / (1 + std::exp(-sharpness_ * input[source + half]));
    }
  }

 private:
  float sharpness_;
};

std::optional<std::string> unless_float32(const tare::NodeInfo& /*node*/,
                                          std::span<const tare::DataType> types) {
  return types[0] == tare::DataType::float32 ? std::nullopt : std::optional("takes only float32");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: gate_operator MODEL\n";
    return 2;
  }
  const tare::Registration definition =
      tare::register_operator({.op = "com.example.Gate", .output_shapes = gate_shape});
  const tare::Registration kernel = tare::register_kernel(
      {.op = "com.example.Gate",
       .name = "example",
       .create = [](const tare::NodeInfo& node) { return std::make_unique<Gate>(node); },
       .refusal = unless_float32});

  const tare::Session session(argv[1]);
  tare::Tensor ones(tare::DataType::float32, {1, 4});
  std::ranges::fill(ones.values<float>(), 1.0F);
  for (const auto& [name, tensor] : session.run({{session.inputs().at(0).name, ones}})) {
    std::cout << name << ":";
    for (const float value : tensor.values<float>()) {
      std::cout << ' ' << value;
    }
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
