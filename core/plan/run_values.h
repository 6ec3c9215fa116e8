// The tensors that a run holds, which one stage leaves and the next finds.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/plan/executable.h"

namespace tare::internal {

/// A computed tensor up to this size may be part of a shape's computation.
inline constexpr int64_t most_known_elements = 64;

/// Where a tensor's bytes lie. It becomes an address only when an instruction runs.
struct Reference {
  enum class Place : uint8_t {
    /// The tensor is empty.
    nowhere,
    arena,
    /// Among the stage's literals.
    literal,
    /// In the block that the run holds for `value`: an input, an output, or one from the pool.
    value,
    /// In that value's copy on the other side, host or device.
    mirror,
    /// In a block from the pool that the running step has to itself.
    scratch,
    weight,
    weight_mirror,
  };

  Place place = Place::nowhere;
  ValueId value = no_value;
  uint64_t offset = 0;
};

class RunValues {
 public:
  explicit RunValues(const Executable& executable)
      : executable_(executable), entries_(executable.model.values.size()) {}

  /// The session's.
  Device device() const { return executable_.device; }

  /// The whole block; absent if there is none.
  const Tensor& operator[](const Reference& reference) const;
  /// For a place that is not a weight's or a literal's.
  void hold(const Reference& reference, Tensor block);
  /// A value takes its mirror with it.
  void release(const Reference& reference);

  /// Whether the value's elements follow from shapes and constants alone, whatever the data.
  bool is_known(ValueId id) const { return entries_[id] && entries_[id]->is_known; }
  void set(ValueId id, Tensor tensor, bool is_known = false);
  /// For a model's input that has been left out.
  void set_default(size_t input);
  /// The value or its mirror, whichever is on the host with its elements; or null.
  const Tensor* find_on_host(ValueId id) const;

  /// Takes over those that the node does not leave out.
  void set_outputs(const Node& node, std::span<Tensor> outputs);
  void give_inputs(const Schedule& schedule, std::vector<Tensor> inputs);
  /// Releases the rest of what the schedule has left.
  std::vector<Tensor> take_outputs(const Schedule& schedule);

 private:
  struct Entry {
    Tensor tensor;
    Tensor mirror;
    bool is_known = false;
  };

  Entry& entry(ValueId id);

  const Executable& executable_;
  /// Null until it is used, since most values never leave their stage.
  std::vector<std::unique_ptr<Entry>> entries_;
  Tensor arena_;
  Tensor scratch_;
  const Tensor absent_;
};

/// Whether nothing else has the tensor's bytes. With no owner at all, they are the caller's.
inline bool is_sole_owner(const Tensor& tensor) { return tensor.owner().use_count() == 1; }

}  // namespace tare::internal
