// LinearAttention, for both devices. It goes token by token. No column of a head's state depends on
// another, so each job takes a few columns through all the tokens.
#pragma once

#include <array>
#include <cmath>

#include "core/op/kernel.h"

namespace tare::internal {

struct LinearAttentionSizes {
  int64_t batch = 0;
  int64_t tokens = 0;
  /// Of keys and values.
  int64_t heads = 0;
  /// The heads of queries for each of those.
  int64_t group = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  bool decays_by_key = false;
  bool shares_beta = false;

  /// Checks the shapes of a node's inputs.
  LinearAttentionSizes(const Node& node, Inputs inputs);
};

struct AttendLinearly {
  static constexpr int64_t most_columns = 16;
  using Columns = std::array<float, most_columns>;

  LinearAttentionSizes sizes;
  float scale;
  const float* queries;
  const float* keys;
  const float* values;
  /// These three may be null.
  const float* past;
  const float* decays;
  const float* betas;
  float* output;
  float* states;

  constexpr int64_t jobs_per_head() const { return ceil_divide(sizes.value_size, most_columns); }

  constexpr void operator()(int64_t job) const {
    const int64_t head = job / jobs_per_head();  // Counted over the whole batch.
    const int64_t first = job % jobs_per_head() * most_columns;
    const int64_t width =
        sizes.value_size - first < most_columns ? sizes.value_size - first : most_columns;
    const int64_t start = head * sizes.key_size * sizes.value_size + first;
    for (int64_t row = 0; row < sizes.key_size; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        const int64_t at = start + row * sizes.value_size + column;
        states[at] = past != nullptr ? past[at] : 0;
      }
    }
    for (int64_t token = 0; token < sizes.tokens; ++token) {
      const int64_t step =
          (head / sizes.heads * sizes.tokens + token) * sizes.heads + head % sizes.heads;
      forget(step, states + start, width);
      learn(step, values + step * sizes.value_size + first, states + start, width);
      for (int64_t query = step * sizes.group; query < (step + 1) * sizes.group; ++query) {
        const Columns sums = recall(queries + query * sizes.key_size, states + start, width);
        for (int64_t column = 0; column < width; ++column) {
          output[query * sizes.value_size + first + column] = scale * sums[column];
        }
      }
    }
  }

  constexpr void forget(int64_t step, float* state, int64_t width) const {
    float kept = 1;
    for (int64_t row = 0; decays != nullptr && row < sizes.key_size; ++row) {
      if (sizes.decays_by_key || row == 0) {
        kept = std::exp(decays[sizes.decays_by_key ? step * sizes.key_size + row : step]);
      }
      for (int64_t column = 0; column < width; ++column) {
        state[row * sizes.value_size + column] *= kept;
      }
    }
  }

  constexpr void learn(int64_t step, const float* value, float* state, int64_t width) const {
    const float* key = keys + step * sizes.key_size;
    Columns change = betas != nullptr ? recall(key, state, width) : Columns{};
    const float beta = betas != nullptr ? betas[sizes.shares_beta ? step / sizes.heads : step] : 1;
    for (int64_t column = 0; column < width; ++column) {
      change[column] = beta * (value[column] - change[column]);
    }
    for (int64_t row = 0; row < sizes.key_size; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        state[row * sizes.value_size + column] += key[row] * change[column];
      }
    }
  }

  constexpr Columns recall(const float* probe, const float* state, int64_t width) const {
    Columns sums{};
    for (int64_t row = 0; row < sizes.key_size; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        sums[column] += probe[row] * state[row * sizes.value_size + column];
      }
    }
    return sums;
  }
};

template <typename On>
class LinearAttentionKernel final : public Kernel {
 public:
  explicit LinearAttentionKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const LinearAttentionSizes sizes(node_, shapes.inputs());
    const float given = node_.attribute("scale", 0.0F);
    const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(sizes.key_size));
    return {[sizes, scale](KernelContext& context) {
      const auto input = [&](size_t index) {
        return elements_or_null<float>(context.inputs().find(index));
      };
      const AttendLinearly job{sizes,
                               scale,
                               input(0),
                               input(1),
                               input(2),
                               input(3),
                               input(4),
                               input(5),
                               elements<float>(context.output(0)),
                               elements<float>(context.output(1))};
      On(context).for_each(sizes.batch * sizes.heads * job.jobs_per_head(),
                           (sizes.tokens + 1) * sizes.key_size * AttendLinearly::most_columns, job);
    }};
  }

 private:
  const Node& node_;
};

}  // namespace tare::internal
