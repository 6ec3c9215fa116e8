#include "core/passes/pattern.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/views.h"

namespace tare::internal {

std::optional<double> constant_scalar(const Model& model, ValueId id, const TensorFactory& memory) {
  const ConstantPointer constant = model.constant(id);
  if (!constant || constant->shape.element_count() != 1) {
    return std::nullopt;
  }
  return scalar_as<double>(constant->load(memory));
}

Pattern Pattern::any(std::string_view name) { return Pattern().named(name); }

Pattern Pattern::number(double number) {
  Pattern pattern;
  pattern.number_ = number;
  return pattern;
}

Pattern Pattern::op(std::string_view op, std::vector<Pattern> inputs) {
  Pattern pattern;
  pattern.op_ = op;
  pattern.inputs_ = std::move(inputs);
  return pattern;
}

Pattern Pattern::either(std::vector<Pattern> forms) {
  Pattern pattern;
  pattern.forms_ = std::move(forms);
  return pattern;
}

Pattern Pattern::named(std::string_view name) && {
  name_ = name;
  return std::move(*this);
}

Pattern Pattern::where(std::function<bool(const Node&)> test) && {
  test_ = std::move(test);
  return std::move(*this);
}

struct Match::Scope {
  const Model& model;
  const GraphEditor& editor;
  const TensorFactory& memory;
};

std::optional<Match> Match::find(const Pattern& pattern, Node& root, const Model& model,
                                 const GraphEditor& editor, const TensorFactory& memory) {
  Match match;
  if (root.has_output(0) && match.extend(pattern, root.outputs[0], {model, editor, memory}) &&
      match.is_closed(editor)) {
    return match;
  }
  return std::nullopt;
}

ValueId Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name, &std::pair<std::string_view, ValueId>::first);
  return found == names_.end() ? no_value : found->second;
}

// On failure, this and the next leave the match as it was.
bool Match::extend(const Pattern& pattern, ValueId value, const Scope& scope) {
  if (const ValueId bound = (*this)[pattern.name_]; bound != no_value || value == no_value) {
    return value != no_value && bound == value;
  }
  bool matches = true;
  if (pattern.number_) {
    const std::optional<double> number = constant_scalar(scope.model, value, scope.memory);
    matches = number && scope.model.constant(value)->shape.rank() == 0 &&
              std::abs(*number - *pattern.number_) <= 2e-7 * std::abs(*pattern.number_);
  } else if (!pattern.op_.empty()) {
    Node* node = scope.editor.producer(value, pattern.op_);
    matches =
        node != nullptr && node->outputs[0] == value && extend_over_node(pattern, *node, scope);
  } else if (!pattern.forms_.empty()) {
    matches = std::ranges::any_of(pattern.forms_,
                                  [&](const Pattern& form) { return extend(form, value, scope); });
  }
  if (matches && !pattern.name_.empty()) {
    names_.emplace_back(pattern.name_, value);
  }
  return matches;
}

bool Match::extend_over_node(const Pattern& pattern, Node& node, const Scope& scope) {
  if (pattern.test_ ? !pattern.test_(node) : node.inputs.size() != pattern.inputs_.size()) {
    return false;
  }
  const size_t names_before = names_.size();
  const size_t nodes_before = nodes_.size();
  const size_t orders = node.op == "Add" || node.op == "Mul" ? 2 : 1;
  for (size_t order = 0; order < orders; ++order) {
    if (std::ranges::find(nodes_, &node) == nodes_.end()) {
      nodes_.push_back(&node);
    }
    bool matches = true;
    for (size_t index = 0; matches && index < pattern.inputs_.size(); ++index) {
      matches = extend(pattern.inputs_[index], node.input(index ^ order), scope);
    }
    if (matches) {
      return true;
    }
    names_.resize(names_before);
    nodes_.resize(nodes_before);
  }
  return false;
}

bool Match::is_closed(const GraphEditor& editor) const {
  const auto is_read_only_inside = [&](ValueId value) {
    int64_t uses = 0;
    for (const Node* reader : nodes_) {
      uses += std::ranges::count(reader->inputs, value);
    }
    return value == no_value || uses == editor.use_count(value);
  };
  return std::all_of(nodes_.begin() + 1, nodes_.end(), [&](const Node* node) {
    return std::ranges::all_of(node->outputs, is_read_only_inside);
  });
}

void Match::replace_with(Node node, GraphEditor& editor) const {
  Node& root = *nodes_.front();
  node.name = root.name;
  node.outputs = root.outputs;
  node.absorbed = root.absorbed;
  for (size_t index = nodes_.size() - 1; index > 0; --index) {
    node.absorb(editor.remove(*nodes_[index]));
  }
  editor.rewire(root, std::move(node));
}

}  // namespace tare::internal
