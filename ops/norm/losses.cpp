// The two losses, as expansions.
#include "core/op/expander.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

enum class Reduction : uint8_t { mean, sum, none };

/// Inputs 1 and 2 are the labels and the classes' weights.
ValueId negative_log_likelihood(Expander& e, ValueId log_probabilities) {
  const auto reduction = e.node().choice<Reduction>("reduction", {"mean", "sum", "none"});
  const auto* ignored_label = e.node().find<int64_t>("ignore_index");
  ValueId labels = e.cast(e.input(1), DataType::int64);
  ValueId is_ignored = no_value;
  if (ignored_label != nullptr) {
    is_ignored = e.add("Equal", {labels, e.integer(*ignored_label)});
    labels = e.add("Where", {is_ignored, e.integer(0), labels});
  }
  const auto unless_ignored = [&](ValueId value) {
    return is_ignored == no_value ? value : e.add("Where", {is_ignored, e.scalar(0), value});
  };
  const ValueId class_axis = e.integers({1});
  const ValueId indices = e.add("tare.Labels", {labels, log_probabilities});
  const ValueId picked =
      e.add("Squeeze",
            {e.add("GatherElements", {log_probabilities, indices}, {{"axis", 1}}), class_axis});
  const ValueId weights =
      unless_ignored(e.has(2) ? e.add("Gather", {e.input(2), labels})
                              : e.add("Expand", {e.scalar(1), e.add("Shape", {labels})}));
  const ValueId losses = unless_ignored(e.add("Mul", {e.add("Neg", {picked}), weights}));
  if (reduction == Reduction::none) {
    return losses;
  }
  const auto total = [&](ValueId terms) { return e.add("ReduceSum", {terms}, {{"keepdims", 0}}); };
  return reduction == Reduction::sum ? total(losses)
                                     : e.add("Div", {total(losses), total(weights)});
}

/// The scores' shape, with one class.
Shape labels_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& scores = inputs[1].shape();
  TARE_CHECK(scores.rank() >= 2 &&
                 inputs[0].shape() == concatenate({scores[0]}, sub_shape(scores, 2, scores.rank())),
             "labels of shape {} do not fit scores of shape {}", inputs[0].shape().to_string(),
             scores.to_string());
  Shape shape = scores;
  shape[1] = 1;
  return shape;
}

void expand_likelihood(Expander& e) { e.give(0, negative_log_likelihood(e, e.input(0))); }

void expand_cross_entropy(Expander& e) {
  const ValueId log_probabilities = e.add("LogSoftmax", {e.input(0)}, {{"axis", 1}});
  e.give(0, negative_log_likelihood(e, log_probabilities));
  e.give(1, log_probabilities);
}

SchemaBuilder loss(std::string op, Expansion expansion) {
  return SchemaBuilder(std::move(op))
      .since(12)
      .input("scores")
      .input("labels", is::index)
      .input("weights", is::optional)
      .attributes<int64_t>({"ignore_index"})
      .attributes<std::string>({"reduction"})
      .expands(expansion);
}

TARE_SCHEMA = helper_view("tare.Labels", labels_shape).input("scores", only_for_its_shape);
TARE_SCHEMA = loss("NegativeLogLikelihoodLoss", expand_likelihood);
TARE_SCHEMA = loss("SoftmaxCrossEntropyLoss", expand_cross_entropy)
                  .outputs({DataType::undefined, DataType::undefined});

}  // namespace
}  // namespace tare::internal
