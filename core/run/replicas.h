// One model loaded on several devices, which share out requests or the rows of a batch.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/run/program.h"

namespace tare::internal {

class Replicas {
 public:
  Replicas(Model model, std::span<const Device> devices, const ProgramOptions& options);

  const std::vector<std::unique_ptr<Program>>& programs() const { return programs_; }

  /// Each request's outputs, in order. A failure stops the rest, and names its request and device.
  std::vector<std::vector<Tensor>> run_each(std::span<const TensorMap> requests,
                                            const ShouldStop& should_stop = {}) const;

  /// Cuts every input along `axis` into even parts, and joins every output along it again.
  std::vector<Tensor> run_split(const TensorMap& batch, int axis,
                                const ShouldStop& should_stop = {}) const;

 private:
  std::vector<std::unique_ptr<Program>> programs_;
  /// Requests are numbered here, so that each has the same random numbers on any device.
  mutable std::atomic<uint64_t> request_count_ = 0;
};

/// Gives outputs their names.
TensorMap by_name(const Model& model, const std::vector<Tensor>& outputs);

}  // namespace tare::internal
