// Matches trees of nodes, so that a rewrite can be written the way its formula reads.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/graph/graph_editor.h"

namespace tare::internal {

/// The only element of a constant, if `id` is such a one.
std::optional<double> constant_scalar(const Model& model, ValueId id, const TensorFactory& memory);

class Pattern {
 public:
  /// Any value. A name that comes twice must be the same value both times.
  static Pattern any(std::string_view name);
  /// A constant of rank 0 that equals `number` to float precision.
  static Pattern number(double number);
  /// The first output of a node. The inputs of Add and Mul match in either order.
  static Pattern op(std::string_view op, std::vector<Pattern> inputs);
  /// One of several forms.
  static Pattern either(std::vector<Pattern> forms);

  /// Gives the matched value a name. Coming again, the name only has to be the same value.
  Pattern named(std::string_view name) &&;
  /// For a node: it must pass a test, which stands in for any inputs past those in the pattern.
  Pattern where(std::function<bool(const Node&)> test) &&;

 private:
  friend class Match;

  std::string_view name_;
  std::string_view op_;
  std::optional<double> number_;
  std::vector<Pattern> inputs_;
  std::vector<Pattern> forms_;
  std::function<bool(const Node&)> test_;
};

class Match {
 public:
  /// Fails, too, if a value inside the match is also read from outside it.
  static std::optional<Match> find(const Pattern& pattern, Node& root, const Model& model,
                                   const GraphEditor& editor, const TensorFactory& memory);

  /// `no_value` if nothing took the name.
  ValueId operator[](std::string_view name) const;

  /// Puts `node` in the place of all the matched ones, under the root's name.
  void replace_with(Node node, GraphEditor& editor) const;

 private:
  struct Scope;

  bool extend(const Pattern& pattern, ValueId value, const Scope& scope);
  bool extend_over_node(const Pattern& pattern, Node& node, const Scope& scope);
  bool is_closed(const GraphEditor& editor) const;

  std::vector<std::pair<std::string_view, ValueId>> names_;
  /// The root comes first.
  std::vector<Node*> nodes_;
};

}  // namespace tare::internal
