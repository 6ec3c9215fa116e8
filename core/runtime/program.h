// A loaded model: what a Session holds, with the options and views that only tools need.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/observer.h"
#include "core/runtime/schedule.h"
#include "core/runtime/session_memory.h"
#include "tare/session.h"

namespace tare::internal {

struct ProgramOptions {
  SessionOptions session;
  /// Engines to take wherever they can serve, whatever their priority.
  std::vector<std::string> preferred_engines;
};

/// What a tool may watch of a run. Either may be null.
struct RunProbes {
  /// With one, the host waits for the device after every step.
  Observer* observer = nullptr;
  StreamCounts* counts = nullptr;
};

class Program {
 public:
  Program(Model model, const ProgramOptions& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// After the passes. Its constants have been loaded and are no longer in it.
  const Model& model() const { return model_; }
  Device device() const { return device_; }
  const SessionMemory& memory() const { return memory_; }
  int thread_count() const { return threads_->size(); }
  /// The nodes that run on the CPU because the device has no kernel for them.
  std::vector<std::string> cpu_fallbacks() const;

  /// The outputs in the model's order.
  std::vector<Tensor> run(const TensorMap& inputs, const RunOptions& options = {},
                          const RunProbes& probes = {}) const;

 private:
  void load_weights();
  std::vector<Tensor> arrange_inputs(const TensorMap& inputs) const;
  Tensor deliver(const Port& port, const Tensor& result, const RunOptions& options,
                 DeviceQueue* queue) const;

  Device device_;
  bool allows_tf32_;
  /// Before all that holds tensors, so that it can trim after they have been freed.
  SessionMemory memory_;
  std::unique_ptr<ThreadPool> threads_;
  Model model_;
  std::unique_ptr<Schedule> schedule_;
  ValueTable constants_;
  /// For each input; absent unless it may be left out.
  std::vector<Tensor> defaults_;
  /// Last, so that work left on a caller's stream is done before the weights are freed.
  std::shared_ptr<void> wait_on_close_;
};

}  // namespace tare::internal
