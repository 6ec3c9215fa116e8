// One run of a schedule, and all the state that it needs.
#pragma once

#include <deque>
#include <vector>

#include "core/runtime/observer.h"
#include "core/runtime/schedule.h"

namespace tare::internal {

class Execution final : private KernelHost {
 public:
  /// `constants` has an entry for every value of the model. `observer` may be null.
  Execution(const std::vector<Tensor>& constants, const TensorFactory& memory, ThreadPool& threads,
            Observer* observer);

  std::vector<Tensor> run(const Schedule& schedule, std::vector<Tensor> inputs);

 private:
  /// The arguments of the running step. There is one for each level of nesting, used again and
  /// again so that a step allocates nothing for them.
  struct Frame {
    const Step* step = nullptr;
    std::vector<const Tensor*> inputs;
    std::vector<Tensor> outputs;
  };

  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { return memory_; }
  std::vector<Tensor> run_body(size_t body, std::vector<Tensor> inputs) override;

  const Tensor& value(ValueId id) const {
    return is_present(constants_[id]) ? constants_[id] : values_[id];
  }
  void run_step(const Step& step, Frame& frame);
  void compute(const Step& step, Frame& frame);
  void reuse_an_input(const Step& step, Tensor& output) const;

  const std::vector<Tensor>& constants_;
  const TensorFactory& memory_;
  ThreadPool& threads_;
  Observer* observer_;
  std::vector<Tensor> values_;
  std::deque<Frame> frames_;
  size_t depth_ = 0;
};

}  // namespace tare::internal
