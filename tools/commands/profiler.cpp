#include "tools/commands/profiler.h"

#include <algorithm>
#include <map>

#include "core/op/engine.h"

namespace tare::internal {

std::string Profiler::Event::engine_name() const {
  if (!chain.empty()) {
    return "chain";
  }
  return node->engine ? node->engine->name : "view";
}

std::vector<std::string> Profiler::Event::absorbed() const {
  Node merged{.absorbed = node->absorbed};
  for (size_t index = 0; index + 1 < chain.size(); ++index) {
    merged.absorb(chain[index].node());
  }
  for (const Step& step : joined) {
    merged.absorb(step.node());
  }
  return merged.absorbed;
}

void Profiler::before(const Node& node, Inputs inputs, const Tensor* /*residual*/) {
  open_.push_back(events_.size());
  events_.push_back({.node = &node, .input = inputs.has(0) ? inputs[0].shape() : Shape()});
  events_.back().start = Clock::now();
}

void Profiler::after(const Node& /*node*/, std::span<const Tensor> outputs) {
  Event& event = events_[open_.back()];
  event.total = Clock::now() - event.start;
  event.output = outputs.front().shape();
  event.bytes = memory_.usage().used_bytes;
  for (size_t purpose = 0; purpose < event.bytes_for.size(); ++purpose) {
    event.bytes_for[purpose] = memory_.used_for(static_cast<Purpose>(purpose));
  }
  open_.pop_back();
  if (!open_.empty()) {
    events_[open_.back()].nested += event.total;
  }
}

std::vector<Profiler::Row> Profiler::by_operator() const {
  std::map<std::pair<std::string, std::string>, size_t> positions;
  std::vector<Row> rows;
  for (const Event& event : events_) {
    const auto [position, is_new] =
        positions.try_emplace({event.node->op, event.engine_name()}, rows.size());
    if (is_new) {
      rows.push_back({position->first.first, position->first.second});
    }
    Row& row = rows[position->second];
    ++row.calls;
    row.milliseconds +=
        std::chrono::duration<double, std::milli>(event.total - event.nested).count();
  }
  std::ranges::sort(rows, std::greater(), &Row::milliseconds);
  return rows;
}

Json Profiler::trace() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  Json entries = Json::array();
  for (const Event& event : events_) {
    const Node& node = *event.node;
    entries.push_back({{"name", node.op},
                       {"ph", "X"},
                       {"pid", 0},
                       {"tid", 0},
                       {"ts", Microseconds(event.start - events_.front().start).count()},
                       {"dur", Microseconds(event.total).count()},
                       {"args",
                        {{"node", node.name},
                         {"absorbed", event.absorbed()},
                         {"engine", event.engine_name()},
                         {"input", event.input.to_string()},
                         {"output", event.output.to_string()}}}});
  }
  for (const Event& event : events_) {
    const auto [weights, arena, transfer, output] = event.bytes_for;
    entries.push_back({{"name", "memory"},
                       {"ph", "C"},
                       {"pid", 0},
                       {"ts", Microseconds(event.start - events_.front().start).count()},
                       {"args",
                        {{"weights", weights},
                         {"arena", arena},
                         {"transfer", transfer},
                         {"output", output},
                         {"inputs", event.bytes - weights - arena - transfer - output}}}});
  }
  return {{"traceEvents", entries}};
}

std::map<std::string, uint64_t> Profiler::held_by_node(uint64_t inputs_bytes) const {
  std::map<std::string, uint64_t> held;
  for (const Event& event : events_) {
    const auto [weights, arena, transfer, output] = event.bytes_for;
    uint64_t& most = held[event.node->name];
    most = std::max(most, arena + output - std::min(arena, inputs_bytes));
  }
  return held;
}

}  // namespace tare::internal
