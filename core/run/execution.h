// One run of a schedule, and all the state that it needs.
#pragma once

#include <deque>
#include <vector>

#include "core/run/observer.h"
#include "core/run/stage_plans.h"
#include "core/run/stopper.h"

namespace tare::internal {

class Execution final : private KernelHost {
 public:
  /// `device` is null on the CPU, and `observer` may be.
  Execution(ExecutionValues& values, const TensorFactory& host_memory, ThreadPool& threads,
            DeviceQueue* device, Observer* observer, const Stopper& stopper);

  /// With no `plans`, every step takes its memory from the pool. Nested graphs always do.
  std::vector<Tensor> run(const Schedule& schedule, std::vector<Tensor> inputs,
                          StagePlans* plans = nullptr);

 private:
  /// The arguments of the running step. There is one for each level of nesting, used again and
  /// again so that a step allocates nothing for them.
  struct Frame {
    const Step* step = nullptr;
    /// The step's operation, or its twin on the host.
    const Operation* operation = nullptr;
    std::vector<const Tensor*> inputs;
    std::vector<Tensor> outputs;
    /// The stage's arena, and the step's slots in it; none if the step is unplanned.
    Tensor* arena = nullptr;
    std::span<const Slot> slots;
  };

  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { return host_memory_; }
  DeviceQueue* device() override { return device_; }
  std::vector<Tensor> run_body(size_t body, std::vector<Tensor> inputs) override;

  void run_stage(std::span<const Step> steps, const StagePlan& plan, Frame& frame);
  void run_step(const Step& step, Frame& frame);
  void perform(Frame& frame);
  void gather_inputs(Frame& frame, Side side);
  void place_step(Frame& frame);
  void compute(Frame& frame);

  ExecutionValues& values_;
  const TensorFactory& host_memory_;
  ThreadPool& threads_;
  DeviceQueue* device_;
  Observer* observer_;
  const Stopper& stopper_;
  std::deque<Frame> frames_;
  size_t depth_ = 0;
};

}  // namespace tare::internal
