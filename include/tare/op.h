// Operators and kernels of your own. They serve the sessions that load while they are registered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tare/error.h"
#include "tare/registration.h"
#include "tare/tensor.h"

namespace tare {

/// A node of a model. One with any other kind of attribute is refused.
struct NodeInfo {
  using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                                 std::vector<float>, std::vector<std::string>>;

  std::string name;
  /// The version of the operator's domain that the model imports.
  int64_t opset = 0;
  std::map<std::string, Attribute, std::less<>> attributes;

  /// It is an error if the node has the attribute with another type.
  template <typename T>
  T attribute(const std::string& key, const T& fallback) const {
    const auto found = attributes.find(key);
    if (found != attributes.end() && !std::holds_alternative<T>(found->second)) {
      throw Error(ErrorCode::invalid_model, "the attribute '" + key + "' is of the wrong type");
    }
    return found != attributes.end() ? std::get<T>(found->second) : fallback;
  }
};

/// What an operator means, on any device. An input that a node leaves out has the type `undefined`.
/// The rules throw to refuse a node, and tare puts its name before the message.
struct OperatorDefinition {
  /// With its domain in front, unless that is ONNX's own: "com.example.Gate".
  std::string op;
  /// The definition holds from this version of the domain until that of the next one.
  int64_t since = 1;
  /// A node must have the first `required_inputs`, and may have `optional_inputs` more.
  size_t required_inputs = 1;
  size_t optional_inputs = 0;
  /// A node may have fewer, but they are all computed.
  size_t outputs = 1;
  /// The inputs whose elements `output_shapes` reads. They are always on the host.
  std::vector<size_t> shape_inputs;

  /// One for each output. Left empty, they all have the first input's.
  std::function<std::vector<DataType>(const NodeInfo&, std::span<const DataType> inputs)>
      output_types;
  /// The same for shapes. It is called for plans too, where only `shape_inputs` have elements.
  std::function<std::vector<Shape>(const NodeInfo&, std::span<const Tensor> inputs)> output_shapes;
};

/// Tensors are row-major, and lie on the kernel's device unless their elements decide a shape.
struct KernelCall {
  /// These must not be written to.
  std::span<const Tensor> inputs;
  /// Allocated, and not all empty. One that the node leaves out has the type `undefined`.
  std::span<Tensor> outputs;
  std::span<std::byte> scratch;
  /// On CUDA, the cudaStream_t to queue the work on.
  void* stream = nullptr;
};

/// Made once for a node, and then run from many threads at once.
class CustomKernel {
 public:
  virtual ~CustomKernel() = default;

  /// Memory that comes from the session's budget and counts in its plans. Like `output_shapes`,
  /// this must go by shapes alone.
  virtual uint64_t scratch_bytes(std::span<const Tensor> /*inputs*/) const { return 0; }
  virtual void run(const KernelCall& call) const = 0;
};

struct KernelEntry {
  /// One of tare's operators, or one that has been defined.
  std::string op;
  std::string name;
  DeviceKind device = DeviceKind::cpu;
  /// tare's own kernels have 0 to 40. The highest that can serve wins, and a tie is an error.
  int priority = 50;
  std::function<std::unique_ptr<CustomKernel>(const NodeInfo&)> create;
  /// Says why the kernel cannot take a node. Left empty, it takes every one, of any type.
  std::function<std::optional<std::string>(const NodeInfo&, std::span<const DataType> inputs)>
      refusal;
  /// On CUDA, lets tare capture the kernel in a graph. Then `run` must only queue work on the
  /// call's stream, with no allocation and no wait, and the same work whenever it is given the same
  /// shapes and addresses. Later runs repeat that work without calling `run`.
  bool capturable = false;
};

/// The definition outranks one of tare's own, whose kernels then stand down.
[[nodiscard]] Registration register_operator(const OperatorDefinition& definition);
/// Sessions that have loaded keep their kernels when the registration ends.
[[nodiscard]] Registration register_kernel(KernelEntry entry);

}  // namespace tare
