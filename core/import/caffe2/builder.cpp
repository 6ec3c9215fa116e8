#include "core/import/caffe2/builder.h"

namespace tare::internal::caffe2 {

std::string in_domain(std::string_view op) { return fmt::format("{}.{}", domain, op); }

ValueId Builder::required_input(size_t index) const {
  TARE_CHECK_MODEL(has(index), "it has too few inputs");
  return input(index);
}

bool Builder::is_channels_last() const {
  const auto order = argument<std::string>("order", "NCHW");
  const bool is_last = order == "NHWC" || order == "nhwc";
  TARE_CHECK_MODEL(is_last || order == "NCHW" || order == "nchw",
                   "order is '{}'; expected NCHW or NHWC", order);
  return is_last;
}

Node& Builder::add_main(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  Node& main = add_node(std::move(op), std::move(inputs), std::move(attributes), 0);
  main.outputs = {node().outputs[0]};
  main.part_of.clear();
  return main;
}

void Builder::add_on_images(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  inputs[0] = channels_first(inputs[0]);
  Node& main = add_main(std::move(op), std::move(inputs), std::move(attributes));
  if (is_channels_last()) {
    main.outputs = {new_value("NCHW")};
    give(0, add(in_domain("NCHW2NHWC"), main.outputs));
  }
}

ValueId Builder::channels_first(ValueId value) {
  return is_channels_last() ? add(in_domain("NHWC2NCHW"), {value}) : value;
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
