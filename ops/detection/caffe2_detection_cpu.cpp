// Caffe2's detection operators on the CPU.
#include <algorithm>

#include "core/op/engine.h"
#include "ops/detection/box_head_kernels.h"
#include "ops/detection/kept_boxes.h"

namespace tare::internal {
namespace {

class CpuSteps {
 public:
  explicit CpuSteps(KernelContext& context) : context_(context) {}

  /// With the room for the items themselves.
  static uint64_t sort_bytes(int64_t count) { return scratch_for<SortItem>(count); }
  static uint64_t suppress_bytes(int64_t rows, int64_t length) {
    return scratch_for<bool>(rows * length) +
           scratch_for<float>(KeptBoxes::floats_per_box * length);
  }
  static uint64_t compact_bytes(int64_t /*count*/) { return 0; }

  /// For the next `for_each`.
  Fault fault(const char* message) {
    message_ = message;
    return {&flag_, 1};
  }

  template <typename Visit>
  void for_each(int64_t count, const Visit& visit) const {
    for (int64_t index = 0; index < count; ++index) {
      visit(index);
    }
    TARE_CHECK(flag_ == 0, "{}", message_);
  }

  /// Puts at least the first `wanted` of each row in order. Those with the last key may be in any.
  static const SortItem* sort(SortItem* items, int64_t count, int64_t length, int64_t wanted) {
    const auto order = [](const SortItem& item) { return std::pair(item.key, item.index); };
    for (SortItem* row = items; row < items + count; row += length) {
      SortItem* end = std::partition(row, row + length,
                                     [](const SortItem& item) { return item.key != last_key; });
      SortItem* middle = row + std::min(wanted, end - row);
      std::ranges::nth_element(row, middle, end, {}, order);
      std::ranges::sort(row, middle, {}, order);
    }
    return items;
  }

  /// For each box, whether it is kept.
  bool* suppress(const RankedBoxes& ranked) const {
    bool* is_kept = context_.scratch<bool>(ranked.rows * ranked.length);
    auto* edges = context_.scratch<float>(KeptBoxes::floats_per_box * ranked.length);
    for (int64_t first = 0; first < ranked.rows * ranked.length; first += ranked.length) {
      KeptBoxes kept(edges, ranked.length);
      for (int64_t at = first; at < first + ranked.length; ++at) {
        is_kept[at] = ranked.is_candidate[at] && kept.size() < ranked.most_kept &&
                      !kept.suppress(ranked.boxes[at], ranked.rule);
        if (is_kept[at]) {
          kept.add(ranked.boxes[at]);
        }
      }
    }
    return is_kept;
  }

  /// `make_write(total)` gives the function that takes each index that passes, and its number.
  template <typename Test, typename MakeWrite>
  static void compact(int64_t count, const Test& passes, const MakeWrite& make_write) {
    int64_t total = 0;
    for (int64_t index = 0; index < count; ++index) {
      total += passes(index) ? 1 : 0;
    }
    const auto write = make_write(total);
    for (int64_t index = 0, number = 0; index < count; ++index) {
      if (passes(index)) {
        write(index, number++);
      }
    }
  }

  /// Null if the node leaves the output out.
  template <typename T>
  T* make_output(size_t index, const Shape& shape) const {
    return context_.has_output(index)
               ? elements<T>(context_.output(index) =
                                 context_.host().memory().make(data_type_of<T>, shape))
               : nullptr;
  }

 private:
  KernelContext& context_;
  int32_t flag_ = 0;
  const char* message_ = "";
};

const auto engines = with_caffe2_kernels<CpuSteps>([]<typename KernelType>(std::string op) {
  return EngineRegistration(EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<KernelType>)
                                .types(Float32Type::values));
});

}  // namespace
}  // namespace tare::internal
