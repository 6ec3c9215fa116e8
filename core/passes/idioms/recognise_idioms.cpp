// Puts each idiom's replacement into the graph, if the session's device can run it.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "core/device/device_traits.h"
#include "core/passes/check.h"
#include "core/passes/idioms/idiom.h"
#include "core/passes/legalise.h"

namespace tare::internal::idioms {
namespace {

/// For one idiom in one graph. Nothing changes until all are found, so each sees the same graph.
class Recogniser {
 public:
  Recogniser(Model& model, Graph& graph, const PassOptions& options)
      : model_(model), graph_(graph), options_(options) {}

  /// Whether it found any. It leaves dead nodes behind.
  bool replace(const Idiom& idiom) && {
    if (std::ranges::count(graph_.nodes, idiom.root, &Node::op) > 0) {
      find_all(idiom);
    }
    if (replacements_.empty()) {
      return false;
    }
    std::vector<Node> nodes;
    for (Node& node : graph_.nodes) {
      if (const auto found = replacements_.find(&node); found != replacements_.end()) {
        std::ranges::move(found->second, std::back_inserter(nodes));
      } else {
        nodes.push_back(std::move(node));
      }
    }
    graph_.nodes = std::move(nodes);
    return true;
  }

 private:
  void find_all(const Idiom& idiom) {
    const GraphEditor editor(graph_);
    for (const Node& root : std::views::reverse(graph_.nodes)) {
      if (!root.is(idiom.root) || matched_.contains(&root)) {
        continue;
      }
      Match match(model_, editor, options_.memory);
      std::vector<Node> nodes = idiom.replacement(match, root.outputs[0]);
      if (!nodes.empty()) {
        offer(root, match, std::move(nodes));
      }
    }
  }

  void offer(const Node& root, const Match& match, std::vector<Node> nodes) {
    if (nodes.back().outputs.empty()) {
      nodes.back().outputs = root.outputs;
    }
    for (Node& node : nodes) {
      node.name = root.name;
      node.opset = node.opset > 0 ? node.opset : root.opset;
    }
    const std::set<const Node*> makers = makers_replaced_by(nodes, match.editor());
    if (makers.empty() || !can_read_at(*makers.begin(), nodes, match) ||
        !std::ranges::all_of(nodes, [&](Node& node) { return is_taken(node); })) {
      return;
    }
    nodes.front().absorbed = root.absorbed;
    for (const Node* node : std::views::reverse(match.nodes())) {
      matched_.insert(node);
      if (node->name != root.name) {
        nodes.front().absorb(*node);
      }
    }
    for (const Node* maker : makers) {
      replacements_[maker] = {};
    }
    replacements_[*makers.begin()] = std::move(nodes);
  }

  /// In the graph's order. Empty if one of them cannot go.
  std::set<const Node*> makers_replaced_by(const std::vector<Node>& nodes,
                                           const GraphEditor& editor) const {
    std::set<ValueId> made;
    std::set<const Node*> makers;
    for (const Node& node : nodes) {
      for (const ValueId id : node.outputs) {
        made.insert(id);
        makers.insert(editor.producer(id));
      }
    }
    makers.erase(nullptr);
    const auto can_go = [&](const Node* maker) {
      return !maker->is_overridden && !replacements_.contains(maker) &&
             std::ranges::all_of(maker->outputs, [&](ValueId id) {
               return id == no_value || made.contains(id) || editor.use_count(id) == 0;
             });
    };
    return std::ranges::all_of(makers, can_go) ? makers : std::set<const Node*>();
  }

  /// Not if an input is made later, or inside a nested graph that has matched.
  static bool can_read_at(const Node* place, const std::vector<Node>& nodes, const Match& match) {
    std::set<ValueId> hidden;
    for (Node* node : match.nodes()) {
      for (Graph& body : node->bodies) {
        for_each_graph(body, [&](const Graph& nested) {
          hidden.insert(nested.inputs.begin(), nested.inputs.end());
          for (const Node& inner : nested.nodes) {
            hidden.insert(inner.outputs.begin(), inner.outputs.end());
          }
        });
      }
    }
    std::set<ValueId> made{no_value};
    const auto is_ready = [&](ValueId id) {
      const Node* maker = match.editor().producer(id);
      return made.contains(id) || (maker == nullptr ? !hidden.contains(id) : maker < place);
    };
    for (const Node& node : nodes) {
      if (!std::ranges::all_of(node.inputs, is_ready)) {
        return false;
      }
      made.insert(node.outputs.begin(), node.outputs.end());
    }
    return true;
  }

  /// Gives new values their types. Those of the graph must keep theirs.
  bool is_taken(Node& node) {
    std::map<ValueId, DataType> types;
    for (const ValueId id : node.outputs) {
      if (id != no_value && model_.values[id].type != DataType::undefined) {
        types[id] = model_.values[id].type;
      }
    }
    bool fits = false;
    try {
      check_node(model_, node);
      const auto engine = engine_before_fallback(model_, node, options_);
      fits = engine ? !engine->is_external : schema_of(node).is_view;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {
      fits = false;  // Of other types, say. If the nodes are wrong too, they will report it.
    }
    for (const auto& [id, type] : types) {
      fits = std::exchange(model_.values[id].type, type) == type && fits;
    }
    return fits;
  }

  Model& model_;
  Graph& graph_;
  const PassOptions& options_;
  std::set<const Node*> matched_;
  /// By the node that they take the place of.
  std::map<const Node*, std::vector<Node>> replacements_;
};

constexpr std::array dense_idioms{
    Idiom{"Transpose", attention},      Idiom{"MatMul", attention},
    Idiom{"tare.Attend", shared_heads}, Idiom{"Shape", shape_of_shared_heads},
    Idiom{"Reshape", group_norm},       Idiom{"MatMul", one_hot_product},
};

constexpr std::array detection_idioms{
    Idiom{"Concat", grid_anchors},
    Idiom{"Concat", decode_boxes},
    Idiom{"Concat", clip_boxes},
    Idiom{"Concat", top_of_each_level},
    Idiom{"Slice", suppress_boxes},
    Idiom{"org.pytorch._caffe2.CollectRpnProposals", propose_over_levels},
    Idiom{"org.pytorch._caffe2.BoxWithNMSLimit", limit_detections},
    Idiom{"Reshape", pick_masks},
    Idiom{"Loop", paste_masks},
    Idiom{"ScatterElements", torchvision_pyramid},
    Idiom{"Gather", caffe2_pyramid},
};

}  // namespace

void recognise(Model& model, std::span<const Idiom> idioms, const PassOptions& options) {
  for (const Idiom& idiom : idioms) {
    bool has_dead_code = false;
    for_each_graph(model.graph, [&](Graph& graph) {
      has_dead_code |= Recogniser(model, graph, options).replace(idiom);
    });
    if (has_dead_code) {
      remove_dead_code(model);
    }
  }
}

}  // namespace tare::internal::idioms

namespace tare::internal {

void recognise_idioms(Model& model, const PassOptions& options) {
  idioms::recognise(model, idioms::dense_idioms, options);
  // Data gives these new shapes in most runs, so a delegate would always be compiling their nodes.
  PassOptions where_tensors_lie = options;
  where_tensors_lie.device = tensor_device({options.device}).kind;
  idioms::recognise(model, idioms::detection_idioms, where_tensors_lie);
}

}  // namespace tare::internal
