// Grouped-query attention as PyTorch spells it: each head of the keys and values is repeated, by an
// Unsqueeze, an Expand and a Reshape. tare.Attend can read the one head for all that share it.
#include <algorithm>

#include "core/graph/list_constant.h"
#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

Pattern repeated_heads(const Pattern& x, const Pattern& apart, const Pattern& together) {
  return op("Reshape", {expand(unsqueeze(x, 2), apart), together}).ignoring({"allowzero"});
}

/// The older exporter takes each size from the heads themselves.
bool repeats_measured_heads(Match& match, const std::string& name, ValueId value) {
  const Pattern x = any(name);
  const auto size = [&](int64_t axis) { return size_along(x, axis); };
  const Pattern repeats = scalar("repeats");
  return match.extend(repeated_heads(x, list({size(0), size(1), repeats, size(2), size(3)}),
                                     list({size(0), size(1) * repeats, size(2), size(3)})),
                      value) &&
         match.number("repeats") > 0;
}

/// The newer one has constants for the heads.
bool repeats_counted_heads(Match& match, const std::string& name, ValueId value) {
  const auto counted = [](const char* count) { return list({scalar(count)}); };
  const Pattern batch = any(name + " batch");
  const Pattern tokens = any(name + " tokens");
  const Pattern size = any(name + " size");
  const Pattern apart = concat({batch, counted("heads"), counted("repeats"), tokens, size}, 0);
  const Pattern together = concat({batch, counted("all heads"), tokens, size}, 0);
  return match.extend(repeated_heads(any(name), apart, together), value) &&
         match.number("repeats") > 0 &&
         match.number("heads") * match.number("repeats") == match.number("all heads");
}

bool keeps_heads_in_place(std::span<const int64_t> order) {
  return order.empty() || (order.size() == 4 && order[0] == 0 && order[1] == 1);
}

}  // namespace

std::vector<Node> shared_heads(Match& match, ValueId result) {
  Node attend = *match.editor().producer(result);
  for (const auto& [input, name] : {std::pair<size_t, std::string>(1, "keys"), {2, "values"}}) {
    ValueId& operand = attend.inputs[input];
    if (!keeps_heads_in_place(attend.integers(name + "_perm")) ||
        !(repeats_measured_heads(match, name, operand) ||
          repeats_counted_heads(match, name, operand))) {
      return {};
    }
    operand = match[name];
  }
  attend.attributes["repeats"] = match.integer("repeats");
  return {attend};
}

std::vector<Node> shape_of_shared_heads(Match& match, ValueId result) {
  const Node& shape = *match.editor().producer(result);
  if (!shape.attributes.empty() || match.editor().producer(shape.inputs[0], "Reshape") == nullptr ||
      !repeats_measured_heads(match, "x", shape.inputs[0])) {
    return {};
  }
  const auto measures_them = [&](const Node* node) {
    return node->op == "Shape" && node->inputs[0] == match["x"];
  };
  const ValueId sizes = (*std::ranges::find_if(match.nodes(), measures_them))->outputs[0];
  const ValueId factors =
      match.model().add_constant(match.model().values[result].name + ":repeats",
                                 list_constant(Integers{1, match.integer("repeats"), 1, 1}, {4}));
  return {{.op = "Mul", .inputs = {sizes, factors}}};
}

}  // namespace tare::internal::idioms
