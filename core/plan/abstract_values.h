// What lowering knows of each value: its shape, its buffer, its mirror and, at times, its elements.
#pragma once

#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "core/plan/stage_builder.h"

namespace tare::internal {

struct AbstractValue : AbstractTensor {
  /// Its elements follow from shapes and constants alone, so lowering may compute with them.
  bool is_known = false;
  /// The value from before the stage whose bytes it has, if any.
  ValueId origin = no_value;
  BufferId mirror = no_buffer;
};

class AbstractValues {
 public:
  AbstractValues(const Executable& executable, GuardedValues& before, StageBuilder& builder)
      : executable_(executable), before_(before), builder_(builder) {}

  /// The reference is good until the value is released.
  const AbstractValue& operator[](ValueId id) { return find(id); }

  /// For a value that the stage has made.
  bool is_alive(ValueId id) const { return values_.contains(id); }

  /// A literal with the value's elements; absent if it takes a run or a download to get them.
  AbstractTensor read(ValueId id);
  /// Copies it across if need be, and keeps the copy. A download needs `await_downloads`.
  AbstractTensor on(Side side, ValueId id);
  void await_downloads();

  /// Takes over one use of the buffer.
  void define(const AbstractTensor& abstract, bool is_known = false);
  /// The same for a stand-in, which is gone before the stage ends.
  void lend(const AbstractTensor& abstract) { put_back({abstract}); }
  /// Gives `id` the bytes of `source`, under the shape and layout of `like`.
  void define_view(ValueId id, ValueId source, const Tensor& like);
  void release(ValueId id);
  /// Sets a value aside with its use of the buffer, so that a band can take its place for a step.
  AbstractValue take_out(ValueId id);
  void put_back(const AbstractValue& value) { values_.emplace(value.value, value); }

  /// The values that the stage has made and not released.
  std::vector<StageBuilder::Result> results() const;

 private:
  AbstractValue& find(ValueId id);
  AbstractValue of_constant(ValueId id);
  AbstractValue of_earlier_value(ValueId id);

  const Executable& executable_;
  GuardedValues& before_;
  StageBuilder& builder_;
  /// Most values die within a few steps, and the next then takes the same memory.
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<ValueId, AbstractValue> values_{&memory_};
  std::vector<ValueId> defined_;
  bool is_downloading_ = false;
};

}  // namespace tare::internal
