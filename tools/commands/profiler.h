// Times every step of a run and notes its memory, for a table by operator and for a trace.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "core/run/observer.h"
#include "core/run/session_memory.h"
#include "tools/commands/json_output.h"

namespace tare::internal {

class Profiler final : public Observer {
 public:
  struct Row {
    std::string op;
    std::string engine;
    int64_t calls = 0;
    /// Without the steps of nested graphs.
    double milliseconds = 0;
  };

  explicit Profiler(const SessionMemory& memory) : memory_(memory) {}

  void before(const Node& node, Inputs inputs, const Tensor* residual) override;
  void chained(std::span<const Step> steps) override { events_.back().chain = steps; }
  void joined(std::span<const Step> steps) override { events_.back().joined = steps; }
  void after(const Node& node, std::span<const Tensor> outputs) override;

  /// The slowest first.
  std::vector<Row> by_operator() const;
  /// In the Trace Event format, which Perfetto opens.
  Json trace() const;
  /// The most bytes of activations, scratch and outputs as each node ended, less `inputs_bytes`.
  std::map<std::string, uint64_t> held_by_node(uint64_t inputs_bytes) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Event {
    const Node* node;
    Shape input;
    Shape output;
    Clock::time_point start;
    Clock::duration total;
    Clock::duration nested;
    std::span<const Step> chain;
    std::span<const Step> joined;
    /// Of the session's budget as it ended: by Purpose, and in all.
    std::array<uint64_t, 4> bytes_for;
    uint64_t bytes;

    std::string engine_name() const;
    /// The nodes whose time is in this one's.
    std::vector<std::string> absorbed() const;
  };

  const SessionMemory& memory_;
  std::vector<Event> events_;
  /// The positions of the events that have begun and not ended.
  std::vector<size_t> open_;
};

}  // namespace tare::internal
