// Attention and tare.Attend in one form, for the kernels that never store the matrix of scores.
#pragma once

#include <optional>

#include "core/op/engine.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal::attention {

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

/// What all the heads have in common.
struct Problem {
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
};

struct Job {
  /// Where each operand's matrix starts, for each head of each item.
  StridedWalk<operand_count> heads;
  /// With no data yet.
  Problem problem;
  /// What each of the node's inputs is.
  std::vector<Operand> operands;

  /// For either operator. Its result must not be empty.
  static Job of(const Node& node, const KernelShapes& shapes);

  Problem with_data(const KernelContext& context) const;
};

/// Of Attention's queries, or else its keys or values: [batch, heads, tokens, size].
Shape heads_of(const Node& node, const Tensor& tensor, bool is_of_queries);
/// Of those four axes, for a tensor in either of Attention's forms.
Strides strides_by_head(const Shape& stored, const Shape& heads);

/// For Attention.
std::optional<std::string> unless_fusable(const EngineRequest& request);

}  // namespace tare::internal::attention
