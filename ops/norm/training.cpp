// BatchNormalization in training mode, as one that is given the statistics of its own batch.
#include "ops/norm/training.h"

namespace tare::internal {

void use_batch_statistics(Expander& e) {
  const Node& node = e.node();
  if (!node.flag("training_mode")) {
    TARE_CHECK_MODEL(node.outputs.size() == 1, "it has running statistics only in training mode");
    return;
  }
  TARE_CHECK_SUPPORTED(node.flag("spatial", true), "spatial is 0; expected 1");
  const ValueId rows = e.add("tare.InGroups", {e.input(0)});
  const ValueId across = e.integers({0, 2});
  const ValueId mean = e.add("ReduceMean", {rows, across}, {{"keepdims", 0}});
  const ValueId centred = e.add("Sub", {rows, e.along_axis(mean, rows, 1)});
  const ValueId variance =
      e.add("ReduceMean", {e.add("Mul", {centred, centred}), across}, {{"keepdims", 0}});
  e.give(0, e.add("BatchNormalization", {e.input(0), e.input(1), e.input(2), mean, variance},
                  node.only({"epsilon"})));
  const double momentum = node.attribute("momentum", 0.9F);
  for (const auto& [output, current] : {std::pair{1U, mean}, {2U, variance}}) {
    if (node.has_output(output)) {
      const ValueId past = e.shaped_like(e.input(2 + output), current);
      e.give(output, e.add("Add", {e.add("Mul", {past, e.scalar(momentum)}),
                                   e.add("Mul", {current, e.scalar(1 - momentum)})}));
    }
  }
}

}  // namespace tare::internal
