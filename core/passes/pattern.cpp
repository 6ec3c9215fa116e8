#include "core/passes/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/graph/list_constant.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

bool is_integer_type(DataType type) { return type == DataType::int64 || type == DataType::int32; }

bool commutes(std::string_view op) {
  constexpr std::array<std::string_view, 5> commuting{"Add", "Mul", "And", "Or", "Equal"};
  return std::ranges::count(commuting, op) > 0;
}

}  // namespace

std::optional<double> constant_scalar(const Model& model, ValueId id, const TensorFactory& memory) {
  const ConstantPointer constant = model.constant(id);
  if (!constant || constant->shape.element_count() != 1) {
    return std::nullopt;
  }
  return scalar_as<double>(constant->load(memory));
}

struct Pattern::Form {
  enum class Kind : uint8_t { any, absent, scalar, list, node, either };

  struct Expected {
    std::string_view key;
    /// Empty if any will do.
    std::optional<Attribute> value;
    bool may_be_absent = true;
  };

  struct Body {
    std::string_view role;
    std::vector<std::string> inputs;
    std::vector<Pattern> outputs;
  };

  Kind kind = Kind::any;
  std::string name;
  std::optional<double> number;
  /// A list's scalars, a node's inputs, or the forms to choose from.
  std::vector<Pattern> parts;

  std::string_view op;
  size_t output = 0;
  std::vector<Expected> attributes;
  std::optional<std::pair<std::string_view, Integers>> list;
  std::function<bool(const Node&)> test;
  bool takes_more_inputs = false;
  std::vector<Body> bodies;
};

Pattern::Pattern(Form form) : form_(std::make_shared<const Form>(std::move(form))) {}

Pattern Pattern::any(std::string name) { return Pattern({.name = std::move(name)}); }

Pattern Pattern::absent() { return Pattern({.kind = Form::Kind::absent}); }

Pattern Pattern::number(double number) {
  return Pattern({.kind = Form::Kind::scalar, .number = number});
}

Pattern Pattern::scalar(std::string name) {
  return Pattern({.kind = Form::Kind::scalar, .name = std::move(name)});
}

Pattern Pattern::list(std::vector<Pattern> scalars) {
  return Pattern({.kind = Form::Kind::list, .parts = std::move(scalars)});
}

Pattern Pattern::op(std::string_view op, std::vector<Pattern> inputs) {
  return Pattern({.kind = Form::Kind::node, .parts = std::move(inputs), .op = op});
}

Pattern Pattern::either(std::vector<Pattern> forms) {
  return Pattern({.kind = Form::Kind::either, .parts = std::move(forms)});
}

Pattern Pattern::changed(FunctionRef<void(Form&)> change) const {
  Form form = *form_;
  change(form);
  return Pattern(std::move(form));
}

Pattern Pattern::named(std::string name) const {
  return changed([&](Form& form) { form.name = std::move(name); });
}

Pattern Pattern::with(std::string_view key, Attribute value) const {
  return changed([&](Form& form) { form.attributes.push_back({key, std::move(value), false}); });
}

Pattern Pattern::with_default(std::string_view key, Attribute value) const {
  return changed([&](Form& form) { form.attributes.push_back({key, std::move(value)}); });
}

Pattern Pattern::with_list(std::string_view key, Integers values) const {
  return ignoring({key}).changed([&](Form& form) { form.list.emplace(key, std::move(values)); });
}

Pattern Pattern::ignoring(std::initializer_list<std::string_view> keys) const {
  return changed([&](Form& form) {
    for (const std::string_view key : keys) {
      form.attributes.push_back({key});
    }
  });
}

Pattern Pattern::where(std::function<bool(const Node&)> test) const {
  return changed([&](Form& form) { form.test = std::move(test); });
}

Pattern Pattern::and_more() const {
  return changed([](Form& form) { form.takes_more_inputs = true; });
}

Pattern Pattern::output(size_t index) const {
  return changed([&](Form& form) { form.output = index; });
}

Pattern Pattern::with_body(std::string_view role, std::vector<std::string> inputs,
                           std::vector<Pattern> outputs) const {
  return changed(
      [&](Form& form) { form.bodies.push_back({role, std::move(inputs), std::move(outputs)}); });
}

Pattern operator+(const Pattern& left, const Pattern& right) {
  return Pattern::op("Add", {left, right});
}

Pattern operator-(const Pattern& left, const Pattern& right) {
  return Pattern::op("Sub", {left, right});
}

Pattern operator*(const Pattern& left, const Pattern& right) {
  return Pattern::op("Mul", {left, right});
}

Pattern operator/(const Pattern& left, const Pattern& right) {
  return Pattern::op("Div", {left, right});
}

std::optional<Match> Match::find(const Pattern& pattern, Node& root, Model& model,
                                 const GraphEditor& editor, const TensorFactory& memory) {
  Match match(model, editor, memory);
  if (root.has_output(0) && match.extend(pattern, root.outputs[0]) && match.is_closed()) {
    return match;
  }
  return std::nullopt;
}

bool Match::extend(const Pattern& pattern, ValueId value) {
  matched_.clear();
  return match(pattern, value);
}

ValueId Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name, &std::pair<std::string, ValueId>::first);
  return found == names_.end() ? no_value : found->second;
}

double Match::number(std::string_view name) const {
  return scalar_as<double>(model_->constant((*this)[name])->load(*memory_));
}

const Node& Match::node(std::string_view name) const { return *editor().producer((*this)[name]); }

int64_t Match::integer(std::string_view name) const {
  return scalar_as<int64_t>(model_->constant((*this)[name])->load(*memory_));
}

bool Match::attempt(FunctionRef<bool()> matches) {
  const size_t names = names_.size();
  const size_t nodes = nodes_.size();
  const size_t matched = matched_.size();
  if (matches()) {
    return true;
  }
  names_.resize(names);
  nodes_.resize(nodes);
  matched_.resize(matched);
  return false;
}

bool Match::match(const Pattern& pattern, ValueId value) {
  const Form& form = *pattern.form_;
  if (const ValueId bound = form.name.empty() ? no_value : (*this)[form.name]; bound != no_value) {
    return are_the_same(bound, value);
  }
  if (std::ranges::count(matched_, std::pair(&form, value)) > 0) {
    return true;
  }
  if (!attempt([&] { return match_form(form, value); })) {
    return false;
  }
  if (!form.name.empty()) {
    names_.emplace_back(form.name, value);
  } else if (!form.parts.empty()) {
    matched_.emplace_back(&form, value);
  }
  return true;
}

bool Match::match_all(std::span<const Pattern> patterns, std::span<const ValueId> values) {
  bool matches = patterns.size() == values.size();
  for (size_t index = 0; matches && index < values.size(); ++index) {
    matches = match(patterns[index], values[index]);
  }
  return matches;
}

bool Match::match_form(const Form& form, ValueId value) {
  const ConstantPointer constant = model_->constant(value);
  switch (form.kind) {
    case Form::Kind::any:
      return value != no_value;
    case Form::Kind::absent:
      return value == no_value || (constant && constant->shape.element_count() == 0);
    case Form::Kind::scalar:
      return constant && constant->shape.rank() == 0 &&
             (!form.number ||
              std::abs(scalar_as<double>(constant->load(*memory_)) - *form.number) <=
                  (is_integer_type(constant->type) ? 0 : 2e-7 * std::abs(*form.number)));
    case Form::Kind::list: {
      std::vector<ValueId> scalars;
      return gather_scalars(value, form.parts.size(), scalars) && match_all(form.parts, scalars);
    }
    case Form::Kind::node:
      return match_node(form, value);
    case Form::Kind::either:
      break;
  }
  return std::ranges::any_of(form.parts, [&](const Pattern& one) { return match(one, value); });
}

Node* Match::take_producer(ValueId value, std::string_view op) {
  for (const GraphEditor* editor : editors_) {
    if (Node* node = editor->producer(value, op)) {
      if (editor == editors_.front() && std::ranges::count(nodes_, node) == 0) {
        nodes_.push_back(node);
      }
      return node;
    }
  }
  return nullptr;
}

bool Match::match_node(const Form& form, ValueId value) {
  Node* node = take_producer(value, form.op);
  if (node == nullptr || !node->has_output(form.output) || node->outputs[form.output] != value ||
      !has_attributes(form, *node)) {
    return false;
  }
  const size_t described = form.parts.size() + (form.list ? 1 : 0);
  for (size_t index = described; index < node->inputs.size(); ++index) {
    if (node->inputs[index] != no_value && !form.takes_more_inputs) {
      return false;
    }
  }
  const auto match_inputs = [&](size_t swap) {
    bool matches = true;
    for (size_t index = 0; matches && index < form.parts.size(); ++index) {
      matches = match(form.parts[index], node->input(index ^ swap));
    }
    return matches;
  };
  return (attempt([&] { return match_inputs(0); }) || (commutes(form.op) && match_inputs(1))) &&
         match_bodies(form, *node);
}

bool Match::match_bodies(const Form& form, Node& node) {
  const auto match_body = [&](const Form::Body& wanted) {
    Graph& body = node.bodies[node.body_index(wanted.role)];
    if (body.inputs.size() != wanted.inputs.size()) {
      return false;
    }
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      names_.emplace_back(wanted.inputs[index], body.inputs[index]);
    }
    const GraphEditor editor(body);
    editors_.push_back(&editor);
    const bool matches = match_all(wanted.outputs, body.outputs);
    editors_.pop_back();
    return matches;
  };
  return form.bodies.size() == node.bodies.size() && std::ranges::all_of(form.bodies, match_body);
}

bool Match::gather_scalars(ValueId list, size_t most, std::vector<ValueId>& scalars) {
  const Node* concat = take_producer(list, "Concat");
  if (concat == nullptr) {
    return gather_part(list, most, scalars);
  }
  return concat->attribute<int64_t>("axis", 1) == 0 &&
         std::ranges::all_of(concat->inputs,
                             [&](ValueId part) { return gather_part(part, most, scalars); });
}

bool Match::gather_part(ValueId part, size_t most, std::vector<ValueId>& scalars) {
  if (const Node* unsqueeze = take_producer(part, "Unsqueeze")) {
    scalars.push_back(unsqueeze->inputs[0]);
    return has_list(*unsqueeze, "axes", 1, {0});
  }
  const ConstantPointer constant = model_->constant(part);
  if (!constant || !is_integer_type(constant->type) || constant->shape.rank() != 1 ||
      scalars.size() + constant->shape[0] > most) {
    return false;
  }
  for (const int64_t element : read_integers(constant->load(*memory_))) {
    scalars.push_back(
        model_->add_constant(std::to_string(element), list_constant<int64_t>({element}, {})));
  }
  return true;
}

bool Match::has_attributes(const Form& form, const Node& node) const {
  const auto is_as_expected = [&](const Form::Expected& expected) {
    const auto found = node.attributes.find(expected.key);
    if (found == node.attributes.end() || !expected.value) {
      return expected.may_be_absent;
    }
    const auto* tensor = std::get_if<ConstantPointer>(&found->second);
    if (tensor != nullptr && (*tensor)->shape.element_count() == 1) {
      return *expected.value == Attribute(scalar_as<float>((*tensor)->load(*memory_)));
    }
    return *expected.value == found->second;
  };
  const auto is_mentioned = [&](const auto& attribute) {
    return std::ranges::count(form.attributes, attribute.first, &Form::Expected::key) > 0;
  };
  return std::ranges::all_of(form.attributes, is_as_expected) &&
         (!form.list || has_list(node, form.list->first, form.parts.size(), form.list->second)) &&
         (form.test ? form.test(node) : std::ranges::all_of(node.attributes, is_mentioned));
}

bool Match::has_list(const Node& node, std::string_view key, size_t input,
                     const Integers& values) const {
  if (node.input(input) == no_value) {
    return std::ranges::equal(node.integers(key), values);
  }
  const ConstantPointer constant = model_->constant(node.input(input));
  return constant && constant->shape.rank() <= 1 &&
         constant->shape.element_count() == std::ssize(values) &&
         read_integers(constant->load(*memory_)) == values;
}

// Exporters write a constant anew for each use.
bool Match::are_the_same(ValueId one, ValueId other) const {
  constexpr int64_t most_elements = 64;
  const ConstantPointer first = model_->constant(one);
  const ConstantPointer second = model_->constant(other);
  if (one == other || !first || !second) {
    return one == other;
  }
  return first->type == second->type && first->shape == second->shape &&
         first->shape.element_count() <= most_elements &&
         (first->byte_count() == 0 ||
          std::memcmp(first->load(*memory_).data(), second->load(*memory_).data(),
                      first->byte_count()) == 0);
}

bool Match::is_closed() const {
  const auto is_read_only_inside = [&](ValueId value) {
    int64_t uses = 0;
    for (const Node* reader : nodes_) {
      for_each_use(*reader, [&](ValueId used) { uses += used == value ? 1 : 0; });
    }
    return value == no_value || uses == editor().use_count(value);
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
