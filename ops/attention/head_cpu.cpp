#include "ops/attention/head_cpu.h"

#include <cmath>

#include "core/tensor/floats.h"
#include "ops/cpu/vector_math.h"
#include "ops/elementwise/expression.h"

namespace tare::internal::attention {

Head::Head(const Problem& problem, const Offsets& starts, DataType precision)
    : problem_(problem),
      starts_(starts),
      precision_(precision),
      key_limit_(problem.key_count),
      lead_(problem.past_count) {
  if (problem_.data[lengths] != nullptr) {
    const int64_t length = problem_.types[lengths] == DataType::int64
                               ? *row_of<int64_t>(lengths, 0)
                               : *row_of<int32_t>(lengths, 0);
    key_limit_ = std::clamp<int64_t>(length, 0, key_limit_);
    lead_ = problem_.has_past ? lead_ : wrapping_subtract(length, problem_.query_count);
  }
  lead_ = std::clamp(lead_, -problem_.query_count, problem_.key_count);
}

/// Sets each score to `combine(score, element)`, for the operand's row.
template <typename T>
void Head::combine_with(Operand operand, int64_t query, std::span<float> scores,
                        const auto& combine) const {
  const T* row = row_of<T>(operand, query);
  const auto loop = [&](auto step) {
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      scores[key] = combine(scores[key], row[key * step]);
    }
  };
  // Steps that are known at compile time let the loop be vectorised.
  const int64_t step = problem_.steps[operand].column;
  if (step == 0) {
    loop(std::integral_constant<int64_t, 0>());
  } else if (step == 1) {
    loop(std::integral_constant<int64_t, 1>());
  } else {
    loop(step);
  }
}

/// For what the Softmax cannot do on its way.
void Head::scale_and_mask(int64_t query, std::span<float> scores) const {
  const float scale = problem_.scale;
  std::ranges::transform(scores, scores.begin(), [=](float score) { return score * scale; });
  if (problem_.data[factors] != nullptr && problem_.divides_by_factors) {
    combine_with<float>(factors, query, scores, std::divides());
  } else if (problem_.data[factors] != nullptr) {
    combine_with<float>(factors, query, scores, std::multiplies());
  }
  if (const float cap = problem_.softcap; cap > 0) {
    std::ranges::transform(scores, scores.begin(),
                           [=](float score) { return std::tanh(score / cap) * cap; });
  }
  if (problem_.data[keeps] != nullptr) {
    const auto hide = [kept = problem_.keeps_if ? 1 : 0, filler = problem_.filler](
                          float score, uint8_t flag) { return flag == kept ? score : filler; };
    combine_with<uint8_t>(keeps, query, scores, hide);
  }
  if (problem_.data[terms] != nullptr) {
    combine_with<float>(terms, query, scores, std::plus());
  }
}

float Head::weigh(int64_t query, std::span<float> row) const {
  const std::span scores = row.first(keys_seen_by(query));
  std::ranges::fill(row.subspan(scores.size()), 0);
  if (scores.empty()) {
    return 1;
  }
  const bool has_terms = problem_.data[terms] != nullptr;
  Scaling scaling{problem_.scale, has_terms ? row_of(terms, query) : nullptr};
  if (problem_.data[factors] != nullptr || problem_.data[keeps] != nullptr ||
      problem_.softcap > 0 || (has_terms && problem_.steps[terms].column != 1)) {
    scale_and_mask(query, scores);
    scaling = {};
  }
  const auto [sum, are_all_hidden] =
      exponentiate_row(scores.data(), std::ssize(scores), scores.data(), scaling);
  if ((problem_.zeroes_empty_rows && are_all_hidden) || (problem_.zeroes_nans && is_nan(sum))) {
    std::ranges::fill(scores, 0);
    return 1;
  }
  if (is_half(precision_)) {
    scale_row(1 / sum, std::ssize(scores), scores.data());
    TypeList<Float16, BFloat16>::visit(precision_, [&]<typename Half>() {
      std::ranges::transform(scores, scores.begin(),
                             [](float weight) { return convert<float>(convert<Half>(weight)); });
    });
  }
  return is_half(precision_) ? 1 : 1 / sum;
}

}  // namespace tare::internal::attention
