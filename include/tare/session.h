// Loads a model once and runs it from any number of threads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/device.h"
#include "tare/error.h"
#include "tare/tensor.h"

namespace tare {

namespace internal {
class Program;
}

struct SessionOptions {
  Device device;
  /// 0 takes every core that the process may use.
  int threads = 0;
  /// The session's budget in bytes: weights, inputs, outputs and the peak while loading.
  std::optional<uint64_t> memory_limit;
  /// A registered allocator to use whatever its priority; empty for the winner.
  std::string allocator;
  /// Input shapes to choose engines for. Other shapes still run correctly.
  std::map<std::string, Shape> expected_shapes;
  /// False runs the graph node by node, as the file has it.
  bool optimize = true;
};

/// One axis of an input or output, as the model declares it.
struct Dimension {
  std::optional<int64_t> size;  ///< Empty if any size will do.
  std::string name;
};

/// An input or output of a model.
struct Port {
  std::string name;
  DataType type = DataType::undefined;
  /// Empty if the model does not even give the rank.
  std::optional<std::vector<Dimension>> shape;
  /// True for an input that may be left out, because the model holds a value for it.
  bool has_default = false;
};

struct MemoryUsage {
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  std::optional<uint64_t> limit_bytes;
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

/// A loaded model. It never changes, and copies share it.
class Session {
 public:
  /// `model` is an ONNX file, or a folder that holds one.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  /// Gives every output by name. Inputs are only read. Each output has bytes of its own, which
  /// may outlive the session and count against its budget until they are dropped.
  TensorMap run(const TensorMap& inputs) const;

  /// What the session has taken from its budget.
  MemoryUsage memory() const;

  /// Hands cached memory on the session's device back to the system.
  void trim() const;

 private:
  std::shared_ptr<const internal::Program> program_;
};

}  // namespace tare
