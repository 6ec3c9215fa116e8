// One run: it finds or lowers each stage, and does what its instructions say.
#pragma once

#include <vector>

#include "core/run/cache_memory.h"
#include "core/run/draws.h"
#include "core/run/graph_cache.h"
#include "core/run/observer.h"
#include "core/run/stage_cache.h"
#include "core/run/stopper.h"
#include "core/weights/weight_file.h"

namespace tare::internal {

class Replay final : private KernelHost {
 public:
  /// All of it must outlive the run.
  struct Context {
    const Executable& executable;
    StageCache& stages;
    /// Null to launch kernels one by one.
    GraphCache* graphs;
    bool uses_arenas;
    ThreadPool& threads;
    const TensorFactory& host_memory;
    /// For the model's outputs, on the side where the caller wants them.
    const TensorFactory& output_memory;
    const CacheMemory& caches;
    bool outputs_are_on_host;
    /// Null on the CPU.
    DeviceQueue* device;
    /// May be null.
    Observer* observer;
    const Stopper& stopper;
    const Fit& fit;
    /// Where the CPU's streamed weights wait. A device's are their mirrors.
    const WeightFile& weight_file;
    Draws& draws;
  };

  Replay(const Context& context, RunValues& values);

  /// The stage that comes next, if the steps before `first` have run.
  std::shared_ptr<const Stage> stage_at(const Schedule& schedule, size_t first);
  /// The model's inputs are among the values.
  std::vector<Tensor> run();

 private:
  ThreadPool& threads() override { return context_.threads; }
  const TensorFactory& memory() override { return context_.host_memory; }
  DeviceQueue* device() override { return context_.device; }
  std::vector<Tensor> run_body(size_t body, std::vector<Tensor> inputs) override;
  Draw draw(const Node& node) override { return context_.draws.next(node); }

  std::vector<Tensor> run(const Schedule& schedule);
  const TensorFactory& memory_for(const Operand& operand, bool is_output);
  void replay(const std::shared_ptr<const Stage>& stage);
  void replay(const std::shared_ptr<const Stage>& stage, const Segment& segment);
  void perform(const Stage& stage, const Instruction& instruction);
  void perform(const Stage& stage, const Node& node, const Instruction::Allocate& allocate);
  void perform(const Stage& stage, const Node& node, const Instruction::Release& release);
  void perform(const Stage& stage, const Node& node, const Instruction::Copy& copy);
  void perform(const Stage& stage, const Node& node, const Instruction::Wait& wait);
  void perform(const Stage& stage, const Node& node, const Instruction::Load& load);
  void perform(const Stage& stage, const Node& node, const Instruction::Join& join);
  void perform(const Stage& stage, const Node& node, const Instruction::CopyRows& copy);
  void perform(const Stage& stage, const Node& node, const Instruction::Launch& launch);
  void perform(const Stage& stage, const Node& node, const Instruction::Call& call);
  void perform(const Stage& stage, const Node& node, const Instruction::Define& define);
  void perform(const Stage& stage, const Node& node, const Instruction::Enter& enter);
  void perform(const Stage& stage, const Node& node, const Instruction::Leave& leave);

  void run_kernel(const Instruction::Launch& launch, OperandTensors& tensors);
  void show_outputs(const Node& node, std::span<const Tensor> outputs) const;

  Context context_;
  RunValues& values_;
  LoweringOptions lowering_;
  /// Used again and again, so that a launch allocates nothing.
  OperandTensors tensors_;
  OperandTensors joined_tensors_;
  /// The innermost Call that is running.
  const Step* caller_ = nullptr;
  /// A segment is one step to the stopper, since a graph cannot stop half way.
  bool is_in_segment_ = false;
};

}  // namespace tare::internal
