// A session's constants in memory: as the file has them, or packed for a kernel.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/op/operation.h"
#include "core/weights/weight_list.h"

namespace tare::internal {

/// A tensor for each value of a model, or none.
struct ValueTable {
  std::vector<Tensor> tensors;
  /// On an accelerator: a copy on the other side, for a value that both sides read.
  std::vector<Tensor> mirrors;
  /// The weights that a delegate holds. Each is among `tensors` too, with no elements unless the
  /// host also reads it.
  std::map<ValueId, Tensor> delegated;

  ValueTable() = default;
  ValueTable(size_t values, bool has_device) : tensors(values), mirrors(has_device ? values : 0) {}
};

/// Reads, packs and frees one weight at a time, as each operation asks for it.
class WeightLoader {
 public:
  /// It adds a value to the model for each weight that is packed.
  WeightLoader(Model& model, WeightStore& store, ThreadPool& threads, bool has_device);

  /// Lets the operation pack what it wants, and loads its other constant inputs.
  void prepare(Operation& operation);
  /// For an operation that runs only on small inputs, which are on the host anyway.
  void prepare_twin(Operation& operation);
  /// Does nothing unless the value is a constant.
  void load_output(ValueId id);
  /// For a constant that is no value.
  Tensor load(const Constant& constant, Side side) { return put(no_value, constant, side); }

  std::vector<ListedWeight> take_list();
  /// A constant that is needed only in its packed form is a placeholder.
  ValueTable take_constants() { return std::move(constants_); }

 private:
  class ForNode;

  void load(ValueId id, bool for_device);
  ListedWeight& add_to_list(ValueId id, const Constant& constant, Side side);
  Tensor put(ValueId id, const Constant& constant, Side side);
  ValueId pack(ValueId id, const Constant& packed, Side side, const std::string& format);
  ReadPart leave_in_file(ValueId id);

  Model& model_;
  bool has_device_;
  WeightStore& store_;
  ThreadPool& threads_;
  ValueTable constants_;
  std::vector<bool> is_loaded_;
  std::map<std::pair<ValueId, std::string>, ValueId> packed_;
  std::map<ValueId, ReadPart> tables_;
  std::vector<ListedWeight> list_;
  /// Something other than a launch reads them, or both sides do.
  ValueSet must_stay_;
};

}  // namespace tare::internal
