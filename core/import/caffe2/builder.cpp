#include "core/import/caffe2/builder.h"

#include <numeric>

#include "core/graph/list_constant.h"

namespace tare::internal::caffe2 {

ValueId Builder::input(size_t index) const {
  TARE_CHECK_MODEL(source_.input(index) != no_value, "it has too few inputs");
  return source_.inputs[index];
}

bool Builder::is_channels_last() const { return source_.choice<bool>("order", {"NCHW", "NHWC"}); }

ValueId Builder::add(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  const ValueId result = new_value(op);
  graph_.nodes.push_back({model_.values[result].name,
                          std::move(op),
                          lowered_opset,
                          std::move(inputs),
                          {result},
                          std::move(attributes)});
  return result;
}

Node& Builder::add_main(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  return graph_.nodes.emplace_back(Node{source_.name,
                                        std::move(op),
                                        lowered_opset,
                                        std::move(inputs),
                                        {source_.outputs[0]},
                                        std::move(attributes)});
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
    add("Transpose", main.outputs, {{"perm", order}});
    give(0);
  }
}

ValueId Builder::channels_first(ValueId value, int rank) {
  Integers order(rank);
  std::iota(order.begin() + 1, order.end(), 0);
  order[1] = rank - 1;
  return is_channels_last() ? add("Transpose", {value}, {{"perm", order}}) : value;
}

void Builder::give(size_t output) { graph_.nodes.back().outputs = {source_.outputs[output]}; }

ValueId Builder::new_value(std::string_view role) {
  return model_.add_value(
      {.name = fmt::format("{}:{}{}", source_.name, role, model_.values.size())});
}

ValueId Builder::integers(const Integers& values) {
  return model_.add_constant(fmt::format("{}:constant{}", source_.name, model_.values.size()),
                             list_constant(values, {std::ssize(values)}));
}

ValueId Builder::floats(const Floats& values) {
  return model_.add_constant(fmt::format("{}:constant{}", source_.name, model_.values.size()),
                             list_constant(values, {std::ssize(values)}));
}

}  // namespace tare::internal::caffe2
