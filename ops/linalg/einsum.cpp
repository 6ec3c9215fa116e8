// Einsum, as an expansion into Transposes, sums and matrix products, from left to right.
#include <algorithm>
#include <cctype>
#include <limits>

#include "core/op/expander.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// Stands for "...", whose axes are merged into one for as long as the expansion works.
constexpr char ellipsis = '.';

bool has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

/// Those of `labels` that are, or are not, among `others`.
std::string filtered(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

struct Equation {
  std::vector<std::string> inputs{""};
  std::string output;

  explicit Equation(std::string text) {
    const std::string written = text;
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    for (const char symbol : text.substr(0, arrow)) {
      if (symbol == ',') {
        inputs.emplace_back();
      } else {
        inputs.back().push_back(symbol);
      }
    }
    std::string all;
    for (std::string& term : inputs) {
      term = labels_of(term, written);
      all += term;
    }
    if (arrow != std::string::npos) {
      output = labels_of(text.substr(arrow + 2), written);
    } else {
      std::ranges::copy_if(all, std::back_inserter(output), [&](char label) {
        return label != ellipsis && std::ranges::count(all, label) == 1;
      });
      std::ranges::sort(output);
      output.insert(0, has(all, ellipsis) ? 1 : 0, ellipsis);
    }
    if (!has(all, ellipsis)) {
      std::erase(output, ellipsis);
    }
    for (const char label : output) {
      TARE_CHECK_MODEL(has(all, label) && std::ranges::count(output, label) == 1,
                       "the output of '{}' repeats {}, or no input has it", written, label);
    }
  }

 private:
  static std::string labels_of(std::string term, std::string_view written) {
    const size_t dots = term.find("...");
    std::string letters = dots == std::string::npos ? term : term.erase(dots, 3);
    TARE_CHECK_MODEL(
        letters.size() < Shape::max_rank &&
            std::ranges::all_of(letters, [](unsigned char c) { return std::isalpha(c) != 0; }),
        "cannot read the equation '{}'", written);
    return dots == std::string::npos ? letters : letters.insert(dots, 1, ellipsis);
  }
};

/// The axes that a term's ellipsis stands for.
Shape covered_by_ellipsis(std::string_view term, const Shape& shape) {
  const int letters = static_cast<int>(term.size()) - (has(term, ellipsis) ? 1 : 0);
  TARE_CHECK(has(term, ellipsis) ? shape.rank() >= letters : shape.rank() == letters,
             "an input of shape {} does not have the {} axes of its term", shape.to_string(),
             letters);
  const int first = has(term, ellipsis) ? static_cast<int>(term.find(ellipsis)) : 0;
  return sub_shape(shape, first, first + shape.rank() - letters);
}

/// Checks the inputs of the whole Einsum, which follow the viewed one, and gives their ellipses'
/// common shape.
Shape check_operands(const Strings& terms, Inputs inputs) {
  Shape common;
  std::map<char, int64_t> sizes;
  for (size_t index = 0; index < terms.size(); ++index) {
    const Shape& shape = inputs[1 + index].shape();
    const Shape covered = covered_by_ellipsis(terms[index], shape);
    common = broadcast_shapes(common, covered);
    int axis = 0;
    for (const char label : terms[index]) {
      if (label == ellipsis) {
        axis += covered.rank();
        continue;
      }
      const int64_t size = shape[axis++];
      int64_t& known = sizes.try_emplace(label, size).first->second;
      TARE_CHECK(known == size || known == 1 || size == 1, "the axis {} is both {} and {} long",
                 label, known, size);
      known = size == 1 ? known : size;
    }
  }
  return common;
}

Shape with_ellipsis_as(const Shape& shape, std::string_view term, const Shape& axes) {
  if (!has(term, ellipsis)) {
    return shape;
  }
  const auto first = static_cast<int>(term.find(ellipsis));
  const int end = first + covered_by_ellipsis(term, shape).rank();
  return concatenate(concatenate(sub_shape(shape, 0, first), axes),
                     sub_shape(shape, end, shape.rank()));
}

Shape operand_shape(const Node& node, Inputs inputs) {
  const Shape common = check_operands(*node.find<Strings>("terms"), inputs);
  const std::string& term = *node.find<std::string>("term");
  const Shape covered = covered_by_ellipsis(term, inputs[0].shape());
  const int64_t count = covered.element_count();
  TARE_CHECK_SUPPORTED(count == 1 || count == common.element_count(),
                       "an ellipsis of shape {} would broadcast to {} on only some of its axes",
                       covered.to_string(), common.to_string());
  return with_ellipsis_as(inputs[0].shape(), term, {count});
}

Shape result_shape(const Node& node, Inputs inputs) {
  return with_ellipsis_as(inputs[0].shape(), *node.find<std::string>("term"),
                          check_operands(*node.find<Strings>("terms"), inputs));
}

/// Merges runs of axes, of the lengths that `runs` gives. An empty run makes an axis of size 1.
Shape merged_shape(const Node& node, Inputs inputs) {
  Shape shape;
  int first = 0;
  for (const int64_t run : node.integers("runs")) {
    const int end = first + static_cast<int>(run);
    shape.push_back(count_between(inputs[0].shape(), first, end));
    first = end;
  }
  return shape;
}

struct Operand {
  ValueId value;
  /// One for each axis.
  std::string labels;
};

class Contraction {
 public:
  explicit Contraction(Expander& expander) : e_(expander) {}

  /// With its repeated labels taken as diagonals, and summed over those that are not `needed`.
  Operand reduced(Operand x, std::string_view needed) {
    // Each repeat gets a symbol of its own, which is no letter.
    std::vector<std::pair<char, char>> repeats;
    for (size_t axis = 0; axis < x.labels.size(); ++axis) {
      if (x.labels.find(x.labels[axis]) < axis) {
        repeats.emplace_back(x.labels[axis], static_cast<char>('0' + axis));
        x.labels[axis] = repeats.back().second;
      }
    }
    for (const auto& [label, twin] : repeats) {
      x = diagonal(x, label, twin);
    }
    const std::string summed = filtered(x.labels, needed, false);
    if (summed.empty()) {
      return x;
    }
    return {e_.add("ReduceSum", {x.value, e_.integers(positions(x, summed))}, {{"keepdims", 0}}),
            filtered(x.labels, needed, true)};
  }

  Operand product(const Operand& a, const Operand& b, std::string_view needed) {
    const std::string shared = filtered(a.labels, b.labels, true);
    const std::string batch = filtered(shared, needed, true);
    const std::string inner = filtered(shared, needed, false);
    const std::string rows = filtered(a.labels, shared, false);
    const std::string columns = filtered(b.labels, shared, false);
    ValueId left = as_matrices(a, batch, rows, inner);
    if (inner.size() > 1) {
      left = e_.require(left, e_.add("Equal", {sizes(a, inner), sizes(b, inner)}),
                        "the axes that it sums over differ in size");
    }
    const ValueId matrices = e_.add("MatMul", {left, as_matrices(b, batch, inner, columns)});
    const ValueId shape = e_.add(
        "Concat", {e_.add("Shape", {matrices}, {{"end", -2}}), sizes(a, rows), sizes(b, columns)},
        {{"axis", 0}});
    return {e_.add("Reshape", {matrices, shape}, {{"allowzero", 1}}), batch + rows + columns};
  }

  ValueId arranged(const Operand& x, const std::string& labels) {
    return labels == x.labels ? x.value
                              : e_.add("Transpose", {x.value}, {{"perm", positions(x, labels)}});
  }

 private:
  static Integers positions(const Operand& x, std::string_view labels) {
    Integers axes;
    for (const char label : labels) {
      axes.push_back(static_cast<int64_t>(x.labels.find(label)));
    }
    return axes;
  }

  ValueId sizes(const Operand& x, std::string_view labels) {
    return e_.add("Gather", {e_.add("Shape", {x.value}), e_.integers(positions(x, labels))});
  }

  ValueId as_matrices(const Operand& x, const std::string& batch, const std::string& rows,
                      const std::string& columns) {
    Integers runs(batch.size(), 1);
    runs.insert(runs.end(), {std::ssize(rows), std::ssize(columns)});
    return e_.add("tare.MergedAxes", {arranged(x, batch + rows + columns)}, {{"runs", runs}});
  }

  /// In a square matrix that is read as one row, the diagonal has a step of the side plus 1.
  Operand diagonal(Operand x, char label, char twin) {
    const std::string kept = filtered(x.labels, std::string{label, twin}, false) + label;
    const ValueId side = sizes(x, std::string{label});
    x.value = e_.require(x.value, e_.add("Equal", {side, sizes(x, std::string{twin})}),
                         "the axes of a diagonal differ in size");
    Integers runs(kept.size(), 1);
    runs.back() = 2;
    const ValueId rows = e_.add("tare.MergedAxes", {arranged(x, kept + twin)}, {{"runs", runs}});
    return {
        e_.add("Slice", {rows, e_.integers({0}), e_.integers({std::numeric_limits<int64_t>::max()}),
                         e_.integers({-1}), e_.add("Add", {side, e_.integer(1)})}),
        kept};
  }

  Expander& e_;
};

void expand_einsum(Expander& e) {
  const Equation equation(e.node().attribute<std::string>("equation", ""));
  const std::vector<ValueId>& inputs = e.node().inputs;
  TARE_CHECK_MODEL(equation.inputs.size() == inputs.size(),
                   "its equation has {} terms, but it has {} inputs", equation.inputs.size(),
                   inputs.size());
  constexpr size_t most_inputs = 64;
  TARE_CHECK_SUPPORTED(inputs.size() <= most_inputs, "it may have at most {} inputs", most_inputs);
  const auto view = [&](std::string op, ValueId value, const std::string& term) {
    std::vector arguments{value};
    arguments.insert(arguments.end(), inputs.begin(), inputs.end());
    return e.add(std::move(op), arguments, {{"terms", equation.inputs}, {"term", term}});
  };
  Contraction contraction(e);
  Operand result{};
  for (size_t index = 0; index < inputs.size(); ++index) {
    std::string needed = equation.output;
    for (size_t later = index + 1; later < inputs.size(); ++later) {
      needed += equation.inputs[later];
    }
    const std::string& term = equation.inputs[index];
    const Operand next = contraction.reduced(
        {view("tare.EinsumOperand", inputs[index], term), term}, needed + result.labels);
    result = index == 0 ? next : contraction.product(result, next, needed);
  }
  e.give(0,
         view("tare.EinsumResult", contraction.arranged(result, equation.output), equation.output));
}

SchemaBuilder term_view(std::string op, Shape (*rule)(const Node&, Inputs)) {
  return helper_view(std::move(op), rule)
      .input("operands", only_for_its_shape | is::repeated)
      .attributes<Strings>({"terms"})
      .attributes<std::string>({"term"});
}

TARE_SCHEMA = term_view("tare.EinsumOperand", operand_shape);
TARE_SCHEMA = term_view("tare.EinsumResult", result_shape);
TARE_SCHEMA = helper_view("tare.MergedAxes", merged_shape).attributes<Integers>({"runs"});
TARE_OP(Einsum)
    .since(12)
    .input("Inputs", is::repeated)
    .attributes<std::string>({"equation"})
    .expands(expand_einsum);

}  // namespace
}  // namespace tare::internal
