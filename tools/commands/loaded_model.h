// The start that the commands share: devices, a model, its inputs, and programs for their shapes.
#pragma once

#include <chrono>
#include <memory>

#include "core/run/replicas.h"
#include "tools/inputs/inputs.h"

namespace tare::internal {

using Milliseconds = std::chrono::duration<double, std::milli>;

/// The devices that --device, or --num-gpus and --tpu, name.
std::vector<Device> chosen_devices(const Arguments& arguments);

/// Gives a device the limit and the growth mode from the command line.
DeviceInfo configure(Device device, const Arguments& arguments);

/// All but the device, the limit and the shapes.
ProgramOptions program_options(const Arguments& arguments);

/// For a command that records or compares answers: the same with its one device, the limit, and a
/// seed even if none was given.
ProgramOptions configure_one(const Arguments& arguments);

enum class MissingInputs : uint8_t { refuse, seed };

class LoadedModel {
 public:
  LoadedModel(const Arguments& arguments, MissingInputs missing);

  /// There is one, unless each file is a request.
  std::vector<CommandInputs>& requests() { return requests_; }
  /// On the first device.
  const Program& program() const { return *replicas_->programs().front(); }
  /// Without the time to read the inputs.
  Milliseconds load_time() const { return load_time_; }
  /// The highest of any device.
  MemoryUsage memory() const;

  /// Each request's outputs. The devices share out the requests, or the batch if it has an axis.
  std::vector<std::vector<Tensor>> run() const;
  /// The first request, on the first device.
  void probe(const RunProbes& probes) const {
    program().run(requests_.front().tensors, {}, probes);
  }

 private:
  std::optional<int> batch_axis_;
  std::vector<CommandInputs> requests_;
  std::unique_ptr<Replicas> replicas_;
  Milliseconds load_time_;
};

}  // namespace tare::internal
