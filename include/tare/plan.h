// The memory that a model will take of its device, worked out from the shapes of its inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tare {

/// Memory that a run holds from one of its steps to another.
struct PlannedTensor {
  /// Of the first value to lie there; empty for a kernel's scratch.
  std::string name;
  /// The node that makes it.
  std::string node;
  uint64_t bytes = 0;
  int64_t first_step = 0;
  int64_t last_step = 0;
  /// In its stage's arena. Empty for a tensor that has a block of its own, such as an output.
  std::optional<uint64_t> offset;
};

struct MemoryPlan {
  /// Those that stay in memory, as the chosen engines pack them.
  uint64_t weights_bytes = 0;
  uint64_t inputs_bytes = 0;
  /// That of the stage with the largest one.
  uint64_t arena_bytes = 0;
  /// The most bytes alive at once in that arena, which no packing could go below.
  uint64_t lower_bound_bytes = 0;
  /// The peak while the weights load.
  uint64_t loading_bytes = 0;
  /// The limit to give: the peak of loading and of one run, in whole pages on a GPU.
  uint64_t total_bytes = 0;
  /// The part of that peak that comes whatever the data.
  uint64_t least_bytes = 0;

  /// False if data decides a size. The nodes where it does are in the two lists.
  bool exact = true;
  /// The total takes their outputs at their largest.
  std::vector<std::string> bounded_nodes;
  /// The total leaves out their outputs, and all that is made from those.
  std::vector<std::string> unbounded_nodes;
  /// They take leaner engines or less scratch than they would with no limit.
  std::vector<std::string> lean_nodes;

  std::vector<PlannedTensor> tensors;
  /// The step with the most bytes of `tensors` alive, and its node.
  int64_t peak_step = 0;
  std::string peak_node;

  /// With SessionOptions::fit: the weights that are brought in only as a run needs them, and the
  /// nodes that run on one band of their rows at a time.
  uint64_t streamed_bytes = 0;
  std::vector<std::string> banded_nodes;
  /// The least limit that `fit` can meet. It is 0 in the plan of a loaded session.
  uint64_t least_fit_bytes = 0;
};

}  // namespace tare
