// Answers "who makes this value, and who reads it" while a pass rewrites one graph.
#pragma once

#include <string_view>

#include "core/base/monotonic_table.h"
#include "core/graph/model.h"

namespace tare::internal {

/// Nodes stay where they are until the editor is destroyed, which drops the removed ones. Counts
/// of readers stay right as long as all changes go through the editor.
class GraphEditor {
 public:
  explicit GraphEditor(Graph& graph);
  GraphEditor(const GraphEditor&) = delete;
  GraphEditor& operator=(const GraphEditor&) = delete;
  ~GraphEditor();

  /// The node of this graph that makes `value`, if it is an `op`; an empty `op` matches any.
  Node* producer(ValueId value, std::string_view op = {}) const;
  /// The same, if `value` is also read exactly once, so that its maker can be merged away.
  Node* sole_producer(ValueId value, std::string_view op = {}) const;
  /// Being an output of the graph counts as a use.
  int use_count(ValueId value) const;
  /// The nodes of this graph that have `value` as an input. It looks at them all.
  std::vector<const Node*> readers(ValueId value) const;

  /// Puts `merged` in the place of `last`, with its outputs, and takes on its names.
  void replace(Node& last, Node merged);
  /// Overwrites a node with one that has the same outputs.
  void rewire(Node& place, Node node);
  /// Takes a node out of the graph.
  Node remove(Node& node);

 private:
  struct Links {
    Node* producer = nullptr;
    int use_count = 0;
  };

  Links links_of(ValueId value) const;
  void count_uses(const Node& node, int change);

  Graph& graph_;
  MonotonicMap<ValueId, Links> links_;
  bool has_gaps_ = false;
};

}  // namespace tare::internal
