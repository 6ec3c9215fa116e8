// How a device runs an operator, and what it is given to do so.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/function_ref.h"
#include "core/base/thread_pool.h"
#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/views.h"

namespace tare::internal {

/// What a kernel that accepts epilogues does to its result before it stores it. Its tensors
/// have the output's type, and are null if there are none.
struct Epilogue {
  const Tensor* bias = nullptr;  ///< Added along the last axis.
  /// Has the output's shape and layout, and may be the output's own memory.
  const Tensor* residual = nullptr;
  Activation activation;
  /// Last, on the CPU: the elementwise steps that follow. The kernel calls it once for each stretch
  /// [begin, end) of the output's memory, from the thread that has just written that. May be null.
  const FunctionRef<void(int64_t begin, int64_t end)>* chain = nullptr;
};

/// For an operand that may be left out.
template <typename T>
const T* elements_or_null(const Tensor* tensor) {
  return tensor != nullptr ? elements<T>(*tensor) : nullptr;
}

class DeviceQueue;

/// What sets one use of a random node apart from every other.
struct Draw {
  /// The session's, or else one that is new in each run.
  uint64_t seed = 0;
  /// The session's runs before this one.
  uint64_t run = 0;
  /// The node's uses before this one, within the run.
  uint64_t turn = 0;
};

/// The run that a kernel is part of.
class KernelHost {
 public:
  virtual ~KernelHost() = default;

  virtual ThreadPool& threads() = 0;
  /// For host tensors.
  virtual const TensorFactory& memory() = 0;
  /// Null unless the session is on an accelerator.
  virtual DeviceQueue* device() { return nullptr; }
  /// Runs one of the current node's nested graphs.
  virtual std::vector<Tensor> run_body(size_t body, std::vector<Tensor> inputs) = 0;
  /// For a node whose schema is `random`.
  virtual Draw draw(const Node& /*node*/) { fail(ErrorCode::internal, "only a run can draw"); }
};

/// The room that `count` elements take in a kernel's scratch memory.
template <typename T>
uint64_t scratch_for(int64_t count) {
  return round_up(checked_multiply(static_cast<uint64_t>(count), sizeof(T)), 256);
}

/// What a kernel is bound to: the type, shape and layout of each tensor. Only the inputs that the
/// schema marks `shape_source` have values.
class KernelShapes {
 public:
  KernelShapes(Inputs inputs, std::span<Tensor> outputs, ThreadPool& threads)
      : inputs_(inputs), outputs_(outputs), threads_(threads) {}

  Inputs inputs() const { return inputs_; }
  const Tensor& input(size_t index) const { return inputs_[index]; }

  /// With no shape rule, the outputs are empty.
  size_t output_count() const { return outputs_.size(); }
  bool has_output(size_t index) const {
    return index < outputs_.size() && is_present(outputs_[index]);
  }
  Tensor& output(size_t index) const { return outputs_[index]; }
  std::span<Tensor> outputs() const { return outputs_; }

  ThreadPool& threads() const { return threads_; }

 private:
  Inputs inputs_;
  std::span<Tensor> outputs_;
  ThreadPool& threads_;
};

/// The same tensors with their memory. With no shape rule, the kernel replaces the outputs.
class KernelContext : public KernelShapes {
 public:
  KernelContext(KernelHost& host, Inputs inputs, std::span<Tensor> outputs,
                const Epilogue& epilogue)
      : KernelShapes(inputs, outputs, host.threads()), host_(host), epilogue_(epilogue) {}

  const Epilogue& epilogue() const { return epilogue_; }
  KernelHost& host() const { return host_; }

  /// The next part of the memory that the BoundKernel asked for, aligned like a tensor.
  template <typename T>
  T* scratch(int64_t count) {
    return static_cast<T*>(take_scratch(scratch_for<T>(count)));
  }
  void give_scratch(std::span<std::byte> scratch) { scratch_ = scratch; }

  /// What the kernel packed as it was prepared. It may lie elsewhere in each run.
  const Tensor& packed(size_t slot) const { return packed_[slot]; }
  void give_packed(std::span<const Tensor> packed) { packed_ = packed; }

 private:
  void* take_scratch(uint64_t bytes);

  KernelHost& host_;
  const Epilogue& epilogue_;
  std::span<std::byte> scratch_;
  std::span<const Tensor> packed_;
};

/// Fills `packed` from a constant as the model has it. Both are on the host.
using Packer = FunctionRef<void(const Tensor& raw, Tensor& packed)>;

/// Gives a kernel its constant inputs while the session loads.
class Preparation {
 public:
  virtual ~Preparation() = default;

  /// Null if the input is computed or left out.
  virtual const Constant* constant(size_t input) const = 0;

  static constexpr size_t most_packed = 3;
  /// Rearranges a constant input into `count` elements of `type`, which `write` fills, and gives
  /// their slot for `KernelContext::packed`. Kernels that name the same `format` and type for one
  /// weight share the result, and so do caches, so it must name all that the processor decides. In
  /// a run, the input may have no values.
  virtual size_t pack(size_t input, std::string_view format, DataType type, int64_t count,
                      Packer write) = 0;

  /// Keeps a constant input in a file, for the kernel to read parts of in each run.
  virtual ReadPart leave_in_file(size_t input) = 0;

  /// For a tensor attribute.
  virtual Tensor load(const Constant& constant) = 0;
  virtual ThreadPool& threads() = 0;
};

/// A kernel that has worked out all that follows from its shapes, and waits only for memory.
struct BoundKernel {
  /// Called from many threads at once. It may refer to its Kernel, but not to the KernelShapes.
  std::function<void(KernelContext&)> run;
  /// The sum of `scratch_for` over the parts that `run` takes.
  uint64_t scratch_bytes = 0;
};

/// Made once from a node, which outlives it and whose attributes it checks, and then run from many
/// threads at once. It is not run when all of its outputs are empty.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void prepare(Preparation& /*preparation*/) {}
  /// Plans call it too, with no device and with shapes of any size. So it touches no device, and
  /// builds no table that grows with an axis.
  virtual BoundKernel bind(const KernelShapes& shapes) const = 0;
};

/// For a kernel that has nothing worth working out before it runs.
class SimpleKernel : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const final;

 private:
  virtual uint64_t scratch_bytes(const KernelShapes& /*shapes*/) const { return 0; }
  virtual void run(KernelContext& context) const = 0;
};

}  // namespace tare::internal
