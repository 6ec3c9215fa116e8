#include "core/import/caffe2/builder.h"

#include <numeric>

namespace tare::internal::caffe2 {

ValueId Builder::required_input(size_t index) const {
  TARE_CHECK_MODEL(has(index), "it has too few inputs");
  return input(index);
}

bool Builder::is_channels_last() const { return node().choice<bool>("order", {"NCHW", "NHWC"}); }

Node& Builder::add_main(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  Node& main = add_node(std::move(op), std::move(inputs), std::move(attributes), 0);
  main.outputs = {node().outputs[0]};
  main.part_of.clear();
  return main;
}

void Builder::add_on_images(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                            int rank) {
  inputs[0] = channels_first(inputs[0], rank);
  Node& main = add_main(std::move(op), std::move(inputs), std::move(attributes));
  if (is_channels_last()) {
    Integers order(rank);
    std::iota(order.begin() + 1, order.end(), 2);
    order.back() = 1;
    main.outputs = {new_value("NCHW")};
    give(0, add("Transpose", main.outputs, {{"perm", order}}));
  }
}

ValueId Builder::channels_first(ValueId value, int rank) {
  Integers order(rank);
  std::iota(order.begin() + 1, order.end(), 0);
  order[1] = rank - 1;
  return is_channels_last() ? add("Transpose", {value}, {{"perm", order}}) : value;
}

void Builder::append_to(Graph& graph) && {
  for (Node& added : std::move(*this).take_nodes()) {
    if (!added.part_of.empty()) {
      added.name = fmt::format("{}:{}{}", added.name, added.op, graph.nodes.size());
      added.part_of.clear();
    }
    graph.nodes.push_back(std::move(added));
  }
}

}  // namespace tare::internal::caffe2
