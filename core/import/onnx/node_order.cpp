#include "core/import/onnx/node_order.h"

#include <string_view>
#include <utility>

#include "core/base/check.h"
#include "core/base/monotonic_table.h"

namespace tare::internal {
namespace {

using VisitName = FunctionRef<void(const std::string&)>;

void for_each_read(const tare_onnx::Node& node, VisitName visit);

void for_each_outer_read(const tare_onnx::Graph& body, VisitName visit) {
  MonotonicSet<std::string_view> own(body.node_size());
  for (const tare_onnx::ValueInfo& input : body.input()) {
    own.emplace(input.name());
  }
  for (const tare_onnx::Tensor& tensor : body.initializer()) {
    own.emplace(tensor.name());
  }
  for (const tare_onnx::Node& node : body.node()) {
    own.insert(node.output().begin(), node.output().end());
  }
  const auto visit_if_outer = [&](const std::string& name) {
    if (!own.contains(name)) {
      visit(name);
    }
  };
  for (const tare_onnx::Node& node : body.node()) {
    for_each_read(node, visit_if_outer);
  }
  for (const tare_onnx::ValueInfo& output : body.output()) {
    visit_if_outer(output.name());
  }
}

void for_each_read(const tare_onnx::Node& node, VisitName visit) {
  for (const std::string& name : node.input()) {
    visit(name);
  }
  for (const tare_onnx::Attribute& attribute : node.attribute()) {
    if (attribute.has_g()) {
      for_each_outer_read(attribute.g(), visit);
    }
  }
}

/// Searches depth first on a stack of its own, since a chain may have a million nodes.
class NodeSorter {
 public:
  using Nodes = google::protobuf::RepeatedPtrField<tare_onnx::Node>;

  NodeSorter(const Nodes& nodes, FunctionRef<bool(const std::string&)> is_given)
      : nodes_(nodes), is_given_(is_given), makers_(nodes.size()), states_(nodes.size()) {
    for (int index = 0; index < nodes.size(); ++index) {
      for (const std::string& name : nodes[index].output()) {
        makers_.emplace(name, index);
      }
    }
    makers_.erase("");
  }

  std::vector<const tare_onnx::Node*> sorted() && {
    std::vector<const tare_onnx::Node*> order;
    order.reserve(nodes_.size());
    for (int index = nodes_.size() - 1; index >= 0; --index) {
      stack_.push_back(index);
    }
    while (!stack_.empty()) {
      const int index = stack_.back();
      if (states_[index] == State::unseen) {
        states_[index] = State::waiting;
        for_each_read(nodes_[index], [&](const std::string& name) { wait_for(name); });
        continue;
      }
      if (std::exchange(states_[index], State::placed) == State::waiting) {
        order.push_back(&nodes_[index]);
      }
      stack_.pop_back();
    }
    return order;
  }

 private:
  enum class State : uint8_t { unseen, waiting, placed };

  void wait_for(const std::string& name) {
    const auto maker = makers_.find(name);
    if (maker == makers_.end() || states_[maker->second] == State::placed || is_given_(name)) {
      return;
    }
    TARE_CHECK_MODEL(states_[maker->second] == State::unseen,
                     "the nodes form a cycle: the value '{}' is computed from itself", name);
    stack_.push_back(maker->second);
  }

  const Nodes& nodes_;
  FunctionRef<bool(const std::string&)> is_given_;
  MonotonicMap<std::string_view, int> makers_;
  std::vector<State> states_;
  std::vector<int> stack_;
};

}  // namespace

std::vector<const tare_onnx::Node*> in_running_order(
    const google::protobuf::RepeatedPtrField<tare_onnx::Node>& nodes,
    FunctionRef<bool(const std::string&)> is_given) {
  return NodeSorter(nodes, is_given).sorted();
}

}  // namespace tare::internal
