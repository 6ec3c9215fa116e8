// Matches graphs of nodes, so that a rewrite can be written the way its formula reads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/graph_editor.h"

namespace tare::internal {

/// The only element of a constant, if `id` is such a one.
std::optional<double> constant_scalar(const Model& model, ValueId id, const TensorFactory& memory);

/// Describes a value by how it is made. A part with no name may be used many times, and the graph
/// may compute it once or anew for each use. A part that has matched is not tried another way, so
/// give the more particular of two forms first.
class Pattern {
 public:
  /// Any value. A name that comes twice must be the same value both times, or equal small
  /// constants.
  static Pattern any(std::string name);
  /// An input that is left out, or an empty constant.
  static Pattern absent();
  /// A constant of rank 0 that equals `number`: to float precision, unless it is an integer.
  static Pattern number(double number);
  /// Any constant of rank 0.
  static Pattern scalar(std::string name);
  /// Integer scalars in a row: Unsqueezes and Concats, of which any part may have been folded.
  static Pattern list(std::vector<Pattern> scalars);
  /// The first output of a node that has no other inputs, and no attributes but those that the
  /// methods below allow. The inputs of Add, Mul, And, Or and Equal match in either order.
  static Pattern op(std::string_view op, std::vector<Pattern> inputs);
  /// The first of several forms that fits.
  static Pattern either(std::vector<Pattern> forms);

  /// Gives the matched value a name. Coming again, the name only has to be the same value.
  Pattern named(std::string name) const;

  // The rest are for a node.

  /// It has the attribute. A float also matches a tensor with that one element.
  Pattern with(std::string_view key, Attribute value) const;
  /// The same, or else it lacks the attribute.
  Pattern with_default(std::string_view key, Attribute value) const;
  /// It has those integers as the attribute, or as the next input, where later opsets moved them.
  Pattern with_list(std::string_view key, Integers values) const;
  /// It may have those attributes, with any values.
  Pattern ignoring(std::initializer_list<std::string_view> keys) const;
  /// It passes a test, which answers for all the attributes that are not mentioned.
  Pattern where(std::function<bool(const Node&)> test) const;
  /// It may have more inputs, which the caller is to look at.
  Pattern and_more() const;
  /// The value is that output, and not the first.
  Pattern output(size_t index) const;
  /// It has a nested graph whose inputs take those names, and whose outputs match. These patterns
  /// may reach out of it.
  Pattern with_body(std::string_view role, std::vector<std::string> inputs,
                    std::vector<Pattern> outputs) const;

 private:
  friend class Match;
  struct Form;

  explicit Pattern(Form form);
  Pattern changed(FunctionRef<void(Form&)> change) const;

  std::shared_ptr<const Form> form_;
};

Pattern operator+(const Pattern& left, const Pattern& right);
Pattern operator-(const Pattern& left, const Pattern& right);
Pattern operator*(const Pattern& left, const Pattern& right);
Pattern operator/(const Pattern& left, const Pattern& right);

/// The nodes of one graph that have matched, and the values that have taken names. A node that a
/// user's kernel runs never matches.
class Match {
 public:
  /// An empty one. The model gains a constant for each element of a folded list that is matched.
  Match(Model& model, const GraphEditor& editor, const TensorFactory& memory)
      : model_(&model), memory_(&memory), editors_{&editor} {}

  /// Fails, too, if a value inside the match is also read from outside it.
  static std::optional<Match> find(const Pattern& pattern, Node& root, Model& model,
                                   const GraphEditor& editor, const TensorFactory& memory);

  /// Matches one more value, under the names taken so far. On failure nothing changes.
  bool extend(const Pattern& pattern, ValueId value);

  /// `no_value` if nothing took the name.
  ValueId operator[](std::string_view name) const;
  /// The element of a named `scalar`.
  double number(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  /// The node that makes a named `op`, which is not in a nested graph.
  const Node& node(std::string_view name) const;
  /// The root comes first. Those in nested graphs are left out.
  std::span<Node* const> nodes() const { return nodes_; }

  Model& model() const { return *model_; }
  const TensorFactory& memory() const { return *memory_; }
  const GraphEditor& editor() const { return *editors_.front(); }

  /// After `find`: puts `node` in the place of all the matched ones, under the root's name.
  void replace_with(Node node, GraphEditor& editor) const;

 private:
  using Form = Pattern::Form;

  bool attempt(FunctionRef<bool()> matches);
  bool match(const Pattern& pattern, ValueId value);
  bool match_all(std::span<const Pattern> patterns, std::span<const ValueId> values);
  bool match_form(const Form& form, ValueId value);
  bool match_node(const Form& form, ValueId value);
  bool match_bodies(const Form& form, Node& node);
  bool gather_scalars(ValueId list, size_t most, std::vector<ValueId>& scalars);
  bool gather_part(ValueId part, size_t most, std::vector<ValueId>& scalars);
  Node* take_producer(ValueId value, std::string_view op);

  bool has_attributes(const Form& form, const Node& node) const;
  bool has_list(const Node& node, std::string_view key, size_t input, const Integers& values) const;
  bool are_the_same(ValueId one, ValueId other) const;
  bool is_closed() const;

  Model* model_;
  const TensorFactory* memory_;
  /// The graph's, and then those of the nested graphs in hand.
  std::vector<const GraphEditor*> editors_;
  std::vector<std::pair<std::string, ValueId>> names_;
  std::vector<Node*> nodes_;
  /// What has matched within one `extend`, so that a shared part is followed once.
  std::vector<std::pair<const Form*, ValueId>> matched_;
};

}  // namespace tare::internal
