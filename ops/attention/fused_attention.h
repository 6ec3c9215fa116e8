// Softmax(Q K') V in one launch, with no matrix of scores in device memory.
#pragma once

#include "ops/cuda/floats.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda::attention {

/// Keys and values have a row for each key. Factors, keeps and terms are shaped like the scores.
enum Operand : uint8_t {
  result,
  queries,
  keys,
  values,
  past_keys,
  past_values,
  factors,
  keeps,
  terms,
  lengths,
  operand_count
};

struct Steps {
  int64_t row = 0;
  int64_t column = 0;
};

struct Job {
  /// Where each operand's matrix starts, for each head of each item.
  Indexer<operand_count> heads;
  std::array<Steps, operand_count> steps{};
  /// Null for those that are left out. Keeps are bool, lengths are integers, and the rest floats.
  /// Queries, keys and values have one type, to which the weights are rounded too.
  std::array<const void*, operand_count> data{};
  std::array<DataType, operand_count> types{};

  int64_t query_count = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  /// The past's come first. Any past this count, or past a length, are hidden.
  int64_t key_count = 0;
  int64_t past_count = 0;

  // A score goes through these in order. The terms are added last.
  float scale = 1;
  bool divides_by_factors = false;
  /// 0 for none.
  float softcap = 0;
  bool keeps_if = true;
  float filler = 0;

  /// The queries follow the past, or else they are the last within the length, or else the first.
  bool is_causal = false;
  bool has_past = false;
  /// The weights that become 0: those of a query with no key left, and any that are NaN.
  bool zeroes_empty_rows = false;
  bool zeroes_nans = false;

  void give(Operand operand, const Tensor* tensor) {
    if (tensor != nullptr) {
      data[operand] = tensor->data();
      types[operand] = tensor->type();
    }
  }
};

/// The result is not empty.
void attend(const Job& job, CudaStream& stream);

}  // namespace tare::internal::cuda::attention
