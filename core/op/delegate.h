// A back end that has no kernels of its own, and compiles a whole run of nodes into one program.
//
// Its engines only say which nodes it takes. A session on such a device keeps its tensors on the
// host, as one on the CPU does, and the device holds the weights and what a running program needs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/device/backend.h"
#include "core/memory/limit.h"
#include "core/op/kernel.h"

namespace tare::internal {

/// A constant of up to this many elements is written into a program. A larger one is a weight.
inline constexpr int64_t most_embedded_elements = 64;

/// For one set of shapes. It is compiled when it is first needed, and used from many threads.
class DelegatedProgram {
 public:
  virtual ~DelegatedProgram() = default;

  virtual size_t node_count() const = 0;
  /// What it takes of the process's heap, before it is compiled.
  virtual uint64_t footprint_bytes() const = 0;
  /// What a run takes of the device beside the weights, by its compiler's figures.
  virtual uint64_t working_bytes() const = 0;
  /// Its arguments and results are the context's inputs and outputs, on the host.
  virtual void run(KernelContext& context) const = 0;
};

/// Is told of each value before the nodes that read it. Tensors are row-major.
class ProgramWriter {
 public:
  virtual ~ProgramWriter() = default;

  /// The program's next argument.
  virtual void add_argument(ValueId id, const Tensor& like) = 0;
  /// `weight` is from `Delegate::upload`, or in a plan a placeholder. It outlives the program.
  virtual void add_weight(ValueId id, const Tensor& weight) = 0;
  /// Elements on the host, which become part of the program.
  virtual void embed(ValueId id, const Tensor& elements) = 0;
  virtual void add_view(ValueId id, ValueId source, const Shape& shape) = 0;
  /// Inputs that are `shape_source` or `shape_only` have not been added. The node outlives the
  /// program.
  virtual void add_node(const Node& node, const KernelShapes& shapes) = 0;

  virtual std::shared_ptr<const DelegatedProgram> finish(std::span<const ValueId> results) && = 0;
};

/// One device, as one session or one plan uses it.
class Delegate {
 public:
  explicit Delegate(Device device) : device_(device) {}
  virtual ~Delegate() = default;

  Device device() const { return device_; }

  /// A copy on the device, whose data is a handle that only programs can use.
  virtual Tensor upload(const Tensor& weight) const = 0;
  virtual std::unique_ptr<ProgramWriter> begin_program() const = 0;
  /// Forgets the programs that have been compiled.
  virtual void trim() const = 0;

  /// Call it before any other thread has the delegate.
  void draw_on(std::vector<std::shared_ptr<Account>> accounts) { accounts_ = std::move(accounts); }
  /// The device allocates by itself, so its memory is only counted, for as long as the result
  /// lives.
  std::shared_ptr<void> charge(uint64_t bytes, Purpose purpose) const;

 private:
  Device device_;
  std::vector<std::shared_ptr<Account>> accounts_;
};

/// What a back end is whose traits say `is_delegate`.
class DelegateBackend : public Backend {
 public:
  virtual std::shared_ptr<Delegate> create_delegate(int index) const = 0;

 private:
  std::unique_ptr<Stream> create_stream(int index) const final;
  bool try_wait_for_device(int /*index*/) const noexcept final { return true; }
};

/// Null unless the device's back end is a delegate. It settles none of the device's options.
std::shared_ptr<Delegate> open_delegate(Device device);

}  // namespace tare::internal
