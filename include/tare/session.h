// Loads a model once and runs it from any number of threads.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tare/devices.h"
#include "tare/error.h"
#include "tare/plan.h"
#include "tare/tensor.h"

namespace tare {

namespace internal {
class Program;
class Replicas;
}  // namespace internal

using ShapeMap = std::map<std::string, Shape>;

struct SessionOptions {
  Device device;
  /// 0 takes every core that the process may use.
  int threads = 0;
  /// The session's budget on its device, in bytes: weights, inputs, outputs and the peak while
  /// loading. If the fastest engines would pass it at the expected shapes, leaner ones are taken.
  std::optional<uint64_t> memory_limit;
  /// A registered allocator to use whatever its priority; empty for the winner.
  std::string allocator;
  /// Input shapes to choose engines for. Other shapes still run correctly.
  ShapeMap expected_shapes;
  /// False runs the graph node by node, as the file has it.
  bool optimize = true;
  /// Lets a GPU round the inputs of matrix products to 10 bits of mantissa, which is faster.
  bool allow_tf32 = false;
  /// A run that has taken longer than this stops before its next step.
  std::optional<std::chrono::duration<double>> timeout;
  /// On a GPU, launches that repeat are replayed as one CUDA graph, which counts as one step.
  bool graphs = true;
  /// With float16 or bfloat16, weights and activations are stored in that type where it is safe,
  /// and summed in float32. Inputs and outputs keep their types. A CPU rounds where a GPU would.
  DataType precision = DataType::float32;
  /// The names of nodes that stay in float32 even so.
  std::vector<std::string> keep_float32;
  /// Trades time for memory until the budget holds, by streaming weights and running in bands.
  bool fit = false;
  /// A folder to keep packed weights in, for later sessions of this model; empty for none.
  std::filesystem::path weights_cache;
  /// Uses the pages of that cache where they lie, so that processes share them.
  bool map_weights = false;
  /// Makes the random operators give the same numbers from one session to the next.
  std::optional<uint64_t> seed;
  /// The outputs to give, in this order; empty for all. The nodes and weights that only the others
  /// need are left out, of the plan too. The inputs stay as the model declares them.
  std::vector<std::string> outputs;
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
  /// It has the elements of a sequence's tensors, end to end. The next port, "NAME:shapes", has a
  /// row of sizes for each tensor, which -1 fills up to the highest rank.
  bool is_sequence = false;
  /// An input may be left out. An output that holds nothing has `Shape::max_rank` axes of size 0.
  bool is_optional = false;
};

/// What a model says about itself. What it leaves out is empty.
struct ModelMetadata {
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::optional<int64_t> version;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  /// ONNX's `metadata_props`, or the arguments of a Caffe2 net.
  std::map<std::string, std::string> properties;
};

struct MemoryUsage {
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  std::optional<uint64_t> limit_bytes;
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

/// Asked before each step of a run, on the caller's thread. True ends the run with the error
/// `cancelled`, and the session stays usable.
using ShouldStop = std::function<bool()>;

struct RunOptions {
  /// A cudaStream_t of the session's GPU to queue the work on, after what is there. If every tensor
  /// stays on the device, `run` may return before that work is done. The stream must outlive the
  /// outputs that stay there, and must not be capturing. With null, the run has a stream of its
  /// own, which starts after the default stream's work; to run on that one, pass cudaStreamLegacy.
  void* stream = nullptr;
  /// Leaves outputs on the session's GPU.
  bool outputs_on_device = false;
  /// The caller's memory for any of the outputs, on the host or on the session's GPU. Each must
  /// have the output's type and room enough; the result is a view of it with the true shape.
  TensorMap output_buffers;
  ShouldStop should_stop;
};

/// A loaded model. It never changes, and copies share it.
class Session {
 public:
  /// `model` is an ONNX file, or a folder that holds one.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});
  /// `model` is the bytes of an ONNX file, which are needed only during the call. It must hold all
  /// of its weights: external data is refused.
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const ModelMetadata& metadata() const;

  /// Gives every output by name. Inputs, on the host or on the session's GPU, are only read. Each
  /// output has bytes of its own, which may outlive the session and count against its budget until
  /// they are dropped. Runs from several threads take turns if the budget cannot hold them all.
  TensorMap run(const TensorMap& inputs, const RunOptions& options = {}) const;

  /// What the session has taken from its budget.
  MemoryUsage memory() const;

  /// What a run with inputs of these shapes will take. An input may be left out if it has a
  /// default, or if no axis but its first is free; that is then 1.
  MemoryPlan plan(const ShapeMap& shapes = {}) const;
  /// The largest size for the free first axis of those inputs that keeps a run within the budget,
  /// or with no budget within the device's free memory. It is 0 if none does.
  int64_t max_batch(const ShapeMap& shapes = {}) const;

  /// The name of the allocator that its host memory comes from.
  std::string host_allocator() const;
  /// The nodes that run on the CPU because the session's GPU has no kernel for them.
  std::vector<std::string> cpu_fallbacks() const;

  /// Hands cached memory on the session's device back to the system.
  void trim() const;

 private:
  std::shared_ptr<const internal::Program> program_;
};

/// What a session with these options would take to load, and to run at the expected shapes. It
/// reads no large weight and needs no GPU.
MemoryPlan plan_memory(const std::filesystem::path& model, const SessionOptions& options = {});
/// As Session::max_batch, for a session that expects that batch and so has the engines for it.
int64_t max_batch(const std::filesystem::path& model, const SessionOptions& options = {});

/// A model with its weights on each of a strategy's devices. Inputs and outputs are on the host.
class MirroredSession {
 public:
  /// `options.device` is ignored, and the budget holds for each device.
  MirroredSession(const std::filesystem::path& model, const Strategy& strategy,
                  const SessionOptions& options = {});

  /// Shares out whole requests, and gives their results in order.
  std::vector<TensorMap> run_each(const std::vector<TensorMap>& requests,
                                  const ShouldStop& should_stop = {}) const;

  /// Splits every input along `axis`, and joins every output along it. The caller vouches that the
  /// model treats the positions on that axis apart.
  TensorMap run_split(const TensorMap& batch, int axis, const ShouldStop& should_stop = {}) const;

 private:
  std::shared_ptr<const internal::Replicas> replicas_;
};

}  // namespace tare
