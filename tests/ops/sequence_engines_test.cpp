// Fused attention and the packed recurrence against the nodes and kernels that they stand for.
#include "tests/ops/engines.h"

namespace tare::internal {
namespace {

TEST_P(Engines, FusedAttentionMatchesAcrossBlocksOfQueries) {
  for (const auto& [queries, keys, depth] : {std::array<int64_t, 3>{1, 5, 3}, {101, 131, 20}}) {
    ModelBuilder builder;
    const auto heads = [&](int64_t tokens, const Integers& order) {
      return builder.node("Transpose", {builder.input({2, tokens, 2, depth})}, {{"perm", order}});
    };
    const ValueId scores =
        builder.node("MatMul", {heads(queries, {0, 2, 1, 3}), heads(keys, {0, 2, 3, 1})});
    const ValueId weights =
        builder.node("Softmax", {builder.node("Add", {scores, builder.input({2, 1, 1, keys})})});
    const ValueId mixed = builder.node("MatMul", {weights, heads(keys, {0, 2, 1, 3})});
    builder.output(builder.node("Transpose", {mixed}, {{"perm", Integers{0, 3, 1, 2}}}));
    expect_plain_answer(builder, "fused");
  }
}

TEST_P(Engines, PackedRecurrenceMatches) {
  struct Layer {
    const char* op;
    int64_t gates;
    Attributes attributes;
  };
  for (Layer layer :
       {Layer{"RNN", 1}, Layer{"GRU", 3}, Layer{"GRU", 3, {{"linear_before_reset", 1}}},
        Layer{"LSTM", 4}, Layer{"LSTM", 4, {{"input_forget", 1}, {"clip", 0.4F}}}}) {
    layer.attributes["direction"] = "bidirectional";
    // Only the larger is shared among threads.
    for (const auto& [batch, size] : {std::pair<int64_t, int64_t>(1, 21), {3, 150}}) {
      SCOPED_TRACE(layer.op + std::to_string(size));
      ModelBuilder builder;
      const ValueId recurrent = builder.node("Div", {builder.weight({2, layer.gates * size, size}),
                                                     builder.scalar(static_cast<double>(size))});
      builder.output(
          builder.node(layer.op,
                       {builder.input({4, batch, 5}), builder.weight({2, layer.gates * size, 5}),
                        recurrent, builder.weight({2, 2 * layer.gates * size})},
                       layer.attributes));
      expect_plain_answer(builder, "packed");
    }
  }
}

}  // namespace
}  // namespace tare::internal
