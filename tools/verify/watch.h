// Looks at each tensor of a run as it is made, on any device and in any layout.
#pragma once

#include <functional>
#include <map>

#include "core/run/program.h"

namespace tare::internal {

/// A node, and how often it has run before in this run.
struct Visit {
  const Node* node = nullptr;
  int64_t turn = 0;

  bool operator==(const Visit&) const = default;
};

/// A tensor of a running step. It is good only during the call that hands it over.
class LiveTensor {
 public:
  LiveTensor(const Tensor& tensor, DeviceQueue* device) : tensor_(tensor), device_(device) {}

  const Tensor& tensor() const { return tensor_; }
  /// Row-major, on the host. A weight that its kernel has packed gives a placeholder.
  Tensor copy() const;
  /// The same, with floats in the type of `like`.
  Tensor copy_like(const Tensor& like) const;
  /// With row-major elements of the same shape. Floats are converted.
  void overwrite(const Tensor& values) const;

 private:
  const Tensor& tensor_;
  DeviceQueue* device_;
};

struct Watcher {
  using Callback = std::function<void(const Visit&, ValueId, const LiveTensor&)>;

  /// Either may be empty. A fused residual counts as an input.
  Callback on_output;
  Callback on_input;
};

std::vector<Tensor> watch_run(const Program& program, const TensorMap& inputs,
                              const Watcher& watcher);

/// Keeps a run's tensors for comparing another with. The large ones go to a temporary file, since
/// a detector makes gigabytes of them.
class TensorLog {
 public:
  /// Does nothing once a loop has made a great deal of this one value.
  void add(ValueId id, int64_t turn, const LiveTensor& live);
  /// Absent if it was not kept.
  Tensor find(ValueId id, int64_t turn) const;

 private:
  struct Entry {
    /// A placeholder if the elements are in the file.
    Tensor tensor;
    int64_t offset = 0;
  };

  std::map<std::pair<ValueId, int64_t>, Entry> entries_;
  std::map<ValueId, uint64_t> bytes_by_value_;
  std::shared_ptr<std::FILE> file_;
  int64_t file_bytes_ = 0;
};

}  // namespace tare::internal
