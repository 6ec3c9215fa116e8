// The pair of nodes for a result whose length data decides.
#include <algorithm>

#include "core/passes/idioms/idiom.h"

namespace tare::internal::idioms {

std::vector<Node> with_counted_rows(const Match& match, Node padded,
                                    const std::vector<ValueId>& results) {
  Model& model = match.model();
  const ValueId named = std::ranges::max(results);
  if (named == no_value) {
    return {};
  }
  const std::string stem = model.values[named].name;
  padded.outputs = {model.add_value({.name = stem + ":count"})};
  Node take{.op = "tare.TakeRows", .inputs = padded.outputs};
  for (const ValueId result : results) {
    padded.outputs.push_back(
        model.add_value({.name = fmt::format("{}:padded{}", stem, padded.outputs.size())}));
    if (result != no_value) {
      take.inputs.push_back(padded.outputs.back());
      take.outputs.push_back(result);
    }
  }
  return {std::move(padded), std::move(take)};
}

}  // namespace tare::internal::idioms
