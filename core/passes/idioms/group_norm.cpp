// PyTorch's GroupNorm: an InstanceNormalization between two Reshapes. As one operator it can keep
// its channels last.
#include <algorithm>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"
#include "core/tensor/views.h"

namespace tare::internal::idioms {
namespace {

/// Empty unless the value is a short constant list.
Integers constant_sizes(const Match& match, ValueId id) {
  const ConstantPointer sizes = match.model().constant(id);
  const bool is_short = sizes && sizes->type == DataType::int64 && sizes->shape.rank() == 1 &&
                        sizes->shape[0] <= Shape::max_rank;
  return is_short ? read_integers(sizes->load(match.memory())) : Integers();
}

}  // namespace

std::vector<Node> group_norm(Match& match, ValueId result) {
  const Node& last = *match.editor().producer(result);
  if (match.editor().sole_producer(last.inputs[0], "InstanceNormalization") == nullptr) {
    return {};
  }
  const Pattern groups = op("Reshape", {any("x"), any("groups")}).with_default("allowzero", 0);
  const Pattern normal = op("InstanceNormalization", {groups, any("scale"), any("bias")})
                             .ignoring({"epsilon"})
                             .named("norm");
  if (!match.extend(op("Reshape", {normal, any("sizes")}).ignoring({"allowzero"}), result)) {
    return {};
  }
  const Integers grouped = constant_sizes(match, match["groups"]);
  if (grouped.size() != 3 || grouped[0] != 0 || grouped[1] < 1 || grouped[2] != -1) {
    return {};
  }
  Node norm{.op = "tare.NormalizeGroups",
            .inputs = {match["x"], match["scale"], match["bias"]},
            .attributes = match.node("norm").only({"epsilon"})};
  norm.attributes["num_groups"] = grouped[1];
  if (match.extend(op("Shape", {any("x")}).with_default("start", 0), match["sizes"])) {
    return {norm};
  }
  // The last Reshape stays, unless a 0 in it could mean a size of the groups.
  const Integers sizes = constant_sizes(match, match["sizes"]);
  if (!last.flag("allowzero") && (sizes.empty() || std::ranges::count(sizes, 0) > 0)) {
    return {};
  }
  norm.outputs = {match.model().add_value({.name = match.model().values[result].name + ":normal"})};
  return {norm,
          {.op = "Reshape",
           .inputs = {norm.outputs[0], match["sizes"]},
           .attributes = last.attributes}};
}

}  // namespace tare::internal::idioms
