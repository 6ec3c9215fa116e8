// Softmax(Q K) V, with the Transposes, scales and masks that exporters put around it.
#include <algorithm>
#include <limits>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"
#include "core/tensor/floats.h"

namespace tare::internal::idioms {
namespace {

/// As many axes as the nodes before it show that the value has, at least.
size_t least_rank(const Match& match, ValueId value, int depth = 8) {
  const Model& model = match.model();
  if (const ConstantPointer constant = model.constant(value)) {
    return constant->shape.rank();
  }
  const Node* node = match.editor().producer(value);
  if (node == nullptr || depth == 0) {
    const auto input = std::ranges::find(model.graph.inputs, value);
    return input != model.graph.inputs.end() ? model.inputs[input - model.graph.inputs.begin()]
                                                   .shape.value_or(std::vector<Dimension>())
                                                   .size()
                                             : 0;
  }
  const auto of_input = [&](size_t index) {
    return least_rank(match, node->inputs[index], depth - 1);
  };
  const auto is = [&](std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, node->op) > 0;
  };
  if (is({"Reshape"})) {
    const ConstantPointer sizes = model.constant(node->inputs[1]);
    const Node* joined = match.editor().producer(node->inputs[1], "Concat");
    if (sizes) {
      return sizes->shape.element_count();
    }
    return joined != nullptr ? joined->inputs.size() : 0;
  }
  if (is({"Add", "Sub", "Mul", "Div"})) {
    return std::max(of_input(0), of_input(1));
  }
  if (is({"MatMul"})) {
    return std::min(of_input(0), of_input(1)) >= 2 ? 2 : 0;
  }
  if (is({"tare.BatchAxesLike"})) {
    return 2;
  }
  if (is({"Squeeze"})) {
    const ConstantPointer axes = model.constant(node->input(1));
    const size_t count = axes ? axes->shape.element_count() : node->integers("axes").size();
    return count > 0 ? std::max(of_input(0), count) - count : 0;
  }
  if (is({"Gather"})) {
    return std::max<size_t>(of_input(0) + of_input(1), 1) - 1;
  }
  if (is({"Transpose"}) && !node->integers("perm").empty()) {
    return node->integers("perm").size();
  }
  return is({"Transpose", "Cast", "Concat", "Expand", "LayerNormalization", "Slice", "Split"})
             ? of_input(0)
             : 0;
}

/// Goes back from the result, and takes each node that the operator can do the work of.
class AttentionReader {
 public:
  explicit AttentionReader(Match& match) : match_(match) {}

  std::vector<Node> read(ValueId result) && {
    const Node* mixing = editor().producer(result);
    if (mixing->op == "Transpose") {
      node_.attributes["result_perm"] = mixing->attribute<Integers>("perm", {});
      mixing = mixing->integers("perm").empty() ? nullptr : take(mixing->inputs[0], "MatMul");
    }
    const Node* softmax = mixing != nullptr ? take_softmax(mixing->inputs[0]) : nullptr;
    const Node* product =
        softmax != nullptr ? take(before_masks(softmax->inputs[0]), "MatMul") : nullptr;
    if (product == nullptr) {
      return {};
    }
    const std::array operands{product->inputs[0], product->inputs[1], mixing->inputs[1]};
    // With weights, it is two layers, which are better left to the library.
    if (std::ranges::any_of(operands, [&](ValueId id) {
          return match_.model().constant(id) || least_rank(match_, id) < 2;
        })) {
      return {};
    }
    node_.inputs[0] = before_transposes(operands[0], "queries_perm", true);
    node_.inputs[1] = before_transposes(before_turning(operands[1]), "keys_perm", true);
    node_.inputs[2] = before_transposes(operands[2], "values_perm", false);
    node_.attributes["scale"] = static_cast<float>(scale_);
    return is_along_the_keys(*softmax) ? std::vector{node_} : std::vector<Node>();
  }

 private:
  const GraphEditor& editor() const { return match_.editor(); }

  /// A 16-bit file has Casts around the nodes that were not widened.
  ValueId before_casts(ValueId value) const {
    const Node* cast = editor().producer(value, "Cast");
    const auto type_of = [&](ValueId id) { return match_.model().values[id].type; };
    return cast != nullptr && (is_half(type_of(value)) || is_half(type_of(cast->inputs[0]))) &&
                   is_float(type_of(cast->inputs[0]))
               ? before_casts(cast->inputs[0])
               : value;
  }

  /// Null if another node reads the value too, since its maker would then have to stay.
  const Node* maker(ValueId value, std::string_view kind, int readers = 1) const {
    const Node* node = editor().producer(value, kind);
    return node != nullptr && node->is(kind) && editor().use_count(value) <= readers ? node
                                                                                     : nullptr;
  }

  const Node* take(ValueId value, std::string_view kind, int readers = 1) {
    const Node* node = maker(value, kind, readers);
    const Pattern whole = op(kind, {}).and_more().where([](const Node&) { return true; });
    return node != nullptr && match_.extend(whole, value) ? node : nullptr;
  }

  std::optional<double> number_in(ValueId value) const {
    const ConstantPointer constant = match_.model().constant(value);
    return constant && constant->shape.rank() <= 2
               ? constant_scalar(match_.model(), value, match_.memory())
               : std::nullopt;
  }

  /// PyTorch follows it with `Where(IsNaN(weights), 0, weights)`.
  const Node* take_softmax(ValueId weights) {
    weights = before_casts(weights);
    const Node* choice = maker(weights, "Where");
    const Node* test = choice != nullptr ? maker(choice->inputs[0], "IsNaN") : nullptr;
    if (test == nullptr || number_in(choice->inputs[1]) != 0 ||
        before_casts(test->inputs[0]) != before_casts(choice->inputs[2])) {
      return take(weights, "Softmax");
    }
    take(weights, "Where");
    take(choice->inputs[0], "IsNaN");
    node_.attributes["zeroes_nans"] = int64_t{1};
    return take(before_casts(choice->inputs[2]), "Softmax", 2);
  }

  bool is_along_the_keys(const Node& softmax) {
    const auto axis = softmax.attribute<int64_t>("axis", softmax.opset >= 13 ? -1 : 1);
    if (axis < 0) {
      return axis == -1;
    }
    // Only a Transpose says exactly how many axes there are.
    node_.attributes["rank"] = axis + 1;
    const Node* transpose = editor().producer(before_casts(node_.inputs[1]), "Transpose");
    return std::ssize(transpose != nullptr ? transpose->integers("perm")
                                           : node_.integers("keys_perm")) == axis + 1;
  }

  /// Whether it comes from a product, by the nodes that `before_masks` takes.
  bool is_scores(ValueId value, int depth = 4) const {
    const Node* node = editor().producer(before_casts(value));
    if (node == nullptr || node->op == "MatMul" || depth == 0) {
      return node != nullptr && node->op == "MatMul";
    }
    return (node->op == "Where" || node->op == "Mul" || node->op == "Div") &&
           std::ranges::any_of(node->inputs, [&](ValueId id) { return is_scores(id, depth - 1); });
  }

  ValueId before_masks(ValueId scores) {
    scores = before_casts(scores);
    if (const Node* add = take(scores, "Add")) {
      const size_t side = is_scores(add->inputs[0]) ? 0 : 1;
      node_.inputs[5] = add->inputs[1 - side];
      scores = before_casts(add->inputs[side]);
    }
    if (const Node* choice = take(scores, "Where")) {
      const size_t side = number_in(choice->inputs[2]) ? 1 : 2;
      const std::optional<double> filler = number_in(choice->inputs[3 - side]);
      if (!filler) {
        return no_value;
      }
      node_.inputs[4] = choice->inputs[0];
      node_.attributes["keeps_if"] = int64_t{side == 1 ? 1 : 0};
      node_.attributes["filler"] = static_cast<float>(*filler);
      scores = before_casts(choice->inputs[side]);
    }
    scores = before_scale(scores);
    for (const bool divides : {false, true}) {
      if (const Node* scaling = take(scores, divides ? "Div" : "Mul")) {
        const size_t side = divides || is_scores(scaling->inputs[0]) ? 0 : 1;
        node_.inputs[3] = scaling->inputs[1 - side];
        node_.attributes["divides"] = int64_t{divides ? 1 : 0};
        return scaling->inputs[side];
      }
    }
    return scores;
  }

  /// Takes a product or quotient with a number of ordinary size, for which the order cannot matter.
  ValueId before_scale(ValueId value) {
    constexpr double largest = 1e6;
    for (const auto& [kind, side] : {std::pair("Mul", 0), {"Mul", 1}, {"Div", 1}}) {
      const Node* node = maker(value, kind);
      const double factor = node != nullptr ? number_in(node->inputs[side]).value_or(0) : 0;
      if (std::abs(factor) > 1 / largest && std::abs(factor) < largest &&
          take(value, kind) != nullptr) {
        scale_ *= node->op == "Div" ? 1 / factor : factor;
        return node->inputs[1 - side];
      }
    }
    return value;
  }

  /// PyTorch's newer exporter transposes the keys' matrices as one batch, between two Reshapes.
  ValueId before_turning(ValueId value) {
    value = before_scale(value);
    const auto sizes = [](int64_t begin, int64_t end) {
      return op("Slice", {op("Shape", {any("turned")}).with_default("start", 0), integers({begin}),
                          integers({end})});
    };
    using Limits = std::numeric_limits<int64_t>;
    const Pattern rows = sizes(-2, -1);
    const Pattern columns = sizes(-1, Limits::max());
    const Pattern batch = reshape(any("turned"), concat({integers({-1}), rows, columns}, 0));
    const Pattern turned = reshape(op("Transpose", {batch}).with("perm", Integers{0, 2, 1}),
                                   concat({sizes(Limits::min(), -2), columns, rows}, 0));
    if (maker(value, "Reshape") == nullptr || !match_.extend(turned, value)) {
      return value;
    }
    node_.attributes["transposes_keys"] = int64_t{1};
    return match_["turned"];
  }

  ValueId before_transposes(ValueId value, const std::string& key, bool takes_scales) {
    for (;;) {
      value = takes_scales ? before_scale(value) : value;
      const Node* transpose = maker(value, "Transpose");
      const Integers inner =
          transpose != nullptr ? transpose->attribute<Integers>("perm", {}) : Integers();
      Integers order = node_.attribute<Integers>(key, {});
      const auto is_axis = [&](int64_t axis) { return axis >= 0 && axis < std::ssize(inner); };
      if (inner.empty() || (!order.empty() && order.size() != inner.size()) ||
          !std::ranges::all_of(inner, is_axis) || take(value, "Transpose") == nullptr) {
        return value;
      }
      std::ranges::transform(order, order.begin(), [&](int64_t axis) { return inner[axis]; });
      node_.attributes[key] = order.empty() ? inner : order;
      value = transpose->inputs[0];
    }
  }

  Match& match_;
  Node node_{.op = "tare.Attend", .inputs = std::vector<ValueId>(6, no_value)};
  double scale_ = 1;
};

}  // namespace

std::vector<Node> attention(Match& match, ValueId result) {
  return AttentionReader(match).read(result);
}

}  // namespace tare::internal::idioms
