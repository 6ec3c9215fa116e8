// The search behind TfIdfVectorizer, for both devices: n-grams of one length, in a sorted table.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

/// One job is a start in a row of tokens, with one distance between the n-gram's items.
struct LookUpNgram {
  const int64_t* tokens;
  int64_t row_length;
  /// Each entry has an n-gram's items, and then its column.
  const int64_t* table;
  int64_t entries;
  int64_t items;
  int64_t no_column;
  int64_t distances;
  int64_t* columns;

  constexpr void operator()(int64_t index) const {
    const int64_t start = index % row_length;
    const int64_t distance = index / row_length % distances + 1;
    const int64_t* first = tokens + index / row_length / distances * row_length + start;
    columns[index] = no_column;
    int64_t high = start + (items - 1) * distance < row_length ? entries : 0;
    for (int64_t low = 0; low < high;) {
      const int64_t middle = (low + high) / 2;
      const int64_t* entry = table + middle * (items + 1);
      int64_t item = 0;
      while (item < items && entry[item] == first[item * distance]) {
        ++item;
      }
      if (item == items) {
        columns[index] = entry[items];
        return;
      }
      if (entry[item] < first[item * distance]) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
  }
};

template <typename On>
class FindNgramsKernel final : public SimpleKernel {
 public:
  explicit FindNgramsKernel(const Node& node) : no_column_(node.required("no_column")) {}

 private:
  void run(KernelContext& context) const override {
    const Tensor& tokens = context.input(0);
    const Tensor& table = context.input(1);
    Tensor& columns = context.output(0);
    const int64_t row_length = tokens.shape()[tokens.shape().rank() - 1];
    On(context).for_each(
        columns.element_count(), 32,
        LookUpNgram{elements<int64_t>(tokens), row_length, elements<int64_t>(table),
                    table.shape()[0], table.shape()[1] - 1, no_column_,
                    columns.element_count() / tokens.element_count(), elements<int64_t>(columns)});
  }

  int64_t no_column_;
};

}  // namespace tare::internal
