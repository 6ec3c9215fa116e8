// A loaded model: what a Session holds, with the options and views that only tools need.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/memory/allocator_registry.h"
#include "core/memory/limit.h"
#include "core/runtime/observer.h"
#include "core/runtime/schedule.h"
#include "tare/session.h"

namespace tare::internal {

struct ProgramOptions {
  SessionOptions session;
  /// Engines to take wherever they can serve, whatever their priority.
  std::vector<std::string> preferred_engines;
};

class Program {
 public:
  Program(Model model, const ProgramOptions& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// After the passes. Its constants have been loaded and are no longer in it.
  const Model& model() const { return model_; }
  const MemorySource& memory_source() const { return source_.memory; }
  int thread_count() const { return threads_->size(); }

  /// The outputs in the model's order.
  std::vector<Tensor> run(const TensorMap& inputs, Observer* observer = nullptr) const;

  MemoryUsage memory() const;

 private:
  /// Declared first, so that it trims after everything else has been freed.
  struct TrimmedOnClose {
    MemorySource memory;

    ~TrimmedOnClose() { memory.allocator->trim(); }
  };

  std::vector<Tensor> arrange_inputs(const TensorMap& inputs) const;

  TrimmedOnClose source_;
  std::shared_ptr<Limit> budget_;
  std::unique_ptr<ThreadPool> threads_;
  Model model_;
  std::unique_ptr<Schedule> schedule_;
  std::vector<Tensor> constants_;
  /// For each input; absent unless it may be left out.
  std::vector<Tensor> defaults_;
};

}  // namespace tare::internal
