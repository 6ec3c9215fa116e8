// JAX's embedding: indices are compared with every class, and the result multiplies a table. That
// only picks rows of the table.
#include <algorithm>
#include <ranges>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"
#include "core/tensor/views.h"

namespace tare::internal::idioms {
namespace {

/// A plan reads no large weight.
constexpr int64_t most_classes = 8192;

/// Whether it is a constant with 0 to `count - 1` along its last axis, and nothing else.
bool lists_the_classes(const Match& match, ValueId id, int64_t count) {
  const ConstantPointer list = match.model().constant(id);
  return list && (list->type == DataType::int32 || list->type == DataType::int64) &&
         list->shape.element_count() == count && list->shape[list->shape.rank() - 1] == count &&
         std::ranges::equal(read_integers(list->load(match.memory())),
                            std::views::iota(int64_t{0}, count));
}

}  // namespace

std::vector<Node> one_hot_product(Match& match, ValueId result) {
  const Node& product = *match.editor().producer(result);
  const ConstantPointer table = match.model().constant(product.inputs[1]);
  if (!table || table->shape.rank() != 2 || table->shape[0] < 2 || table->shape[0] > most_classes ||
      match.editor().producer(product.inputs[0], "Cast") == nullptr) {
    return {};
  }
  const Pattern encoding = cast(op("Equal", {any("one"), any("other")}), DataType::float32);
  if (!match.extend(op("MatMul", {encoding, any("table")}), result)) {
    return {};
  }
  for (const auto& [indices, classes] :
       {std::pair(match["one"], match["other"]), std::pair(match["other"], match["one"])}) {
    if (lists_the_classes(match, classes, table->shape[0])) {
      return {{.op = "tare.PickRows",
               .inputs = {indices, match["table"]},
               .attributes = {{"rank", int64_t{match.model().constant(classes)->shape.rank()}}}}};
    }
  }
  return {};
}

}  // namespace tare::internal::idioms
