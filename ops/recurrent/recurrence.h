// One direction of an RNN, GRU or LSTM, for both devices. Its inputs have been multiplied by their
// weights already, for all steps at once.
#pragma once

#include "ops/elementwise/activations.h"

namespace tare::internal {

namespace recurrence_input {
enum Position : uint8_t {
  /// [steps, batch, gates x size].
  projected,
  /// [gates x size, size]. A GRU has those of its candidate apart, with their bias.
  weights,
  candidate_weights,
  candidate_bias,
  lengths,
  initial_hidden,
  initial_cell,
  peepholes,
};
}  // namespace recurrence_input

enum class Cell : uint8_t { rnn, gru, lstm };

struct GateFunction {
  enum class Kind : uint8_t { sigmoid, tanh, relu, hard_sigmoid };

  Kind kind = Kind::sigmoid;
  float alpha = 0;
  float beta = 0;

  constexpr float operator()(float x) const {
    if (kind == Kind::sigmoid || kind == Kind::tanh) {
      return kind == Kind::tanh ? std::tanh(x) : unary::Sigmoid()(x);
    }
    return kind == Kind::relu ? larger(x, 0.0F) : smaller(larger(alpha * x + beta, 0.0F), 1.0F);
  }
};

struct RecurrenceAttributes {
  /// ONNX's f, g and h.
  std::array<GateFunction, 3> functions;
  float clip;
  Cell cell;
  bool runs_backwards;
  bool resets_product;
  bool couples_gates;

  explicit RecurrenceAttributes(const Node& node);

  /// Those that the first product of a step serves.
  constexpr int64_t first_gates() const { return std::array{1, 2, 4}[static_cast<int>(cell)]; }
  constexpr int64_t gates() const { return cell == Cell::gru ? 3 : first_gates(); }
};

/// One unit of one sequence, in one phase of a step.
struct RecurrenceJob {
  enum class Phase : uint8_t { start, reset, update };

  const float* projected;
  const float* candidate_bias;
  const int64_t* lengths;
  const float* initial_hidden;
  const float* initial_cell;
  const float* peepholes;
  /// The hidden state times the weights, and what a GRU's candidate weights take and give.
  float* product;
  float* reset_hidden;
  float* candidate_product;
  float* hidden;
  float* cell;
  float* sequence;
  int64_t steps;
  int64_t batch;
  int64_t size;
  int64_t step;
  Phase phase;
  RecurrenceAttributes attributes;

  constexpr void operator()(int64_t index) const {
    if (phase == Phase::start) {
      hidden[index] = initial_hidden != nullptr ? initial_hidden[index] : 0;
      cell[index] = initial_cell != nullptr ? initial_cell[index] : 0;
      return;
    }
    const int64_t length = lengths != nullptr ? lengths[index / size] : steps;
    const bool has_ended = step >= length;
    const int64_t time = attributes.runs_backwards && !has_ended ? length - 1 - step : step;
    const Unit unit{index, index % size,
                    projected + (time * batch + index / size) * attributes.gates() * size,
                    product + index / size * attributes.first_gates() * size};
    if (phase == Phase::reset) {
      reset_hidden[index] =
          hidden[index] * (attributes.resets_product ? 1 : activate(0, sum(unit, 1)));
      return;
    }
    if (!has_ended) {
      hidden[index] = next_hidden(unit);
    }
    sequence[time * batch * size + index] = has_ended ? 0 : hidden[index];
  }

  struct Unit {
    int64_t index;
    int64_t column;
    const float* from_input;
    const float* from_hidden;
  };

  constexpr float sum(const Unit& unit, int64_t gate) const {
    return unit.from_input[gate * size + unit.column] + unit.from_hidden[gate * size + unit.column];
  }

  constexpr float activate(int function, float x) const {
    return attributes.functions[function](smaller(larger(x, -attributes.clip), attributes.clip));
  }

  constexpr float next_hidden(const Unit& unit) const {
    if (attributes.cell == Cell::rnn) {
      return activate(0, sum(unit, 0));
    }
    if (attributes.cell == Cell::gru) {
      const float kept = activate(0, sum(unit, 0));
      const float recalled = candidate_product[unit.index] +
                             (candidate_bias != nullptr ? candidate_bias[unit.column] : 0);
      const float reset = attributes.resets_product ? activate(0, sum(unit, 1)) : 1;
      const float candidate =
          activate(1, unit.from_input[2 * size + unit.column] + reset * recalled);
      return (1 - kept) * candidate + kept * hidden[unit.index];
    }
    // The gates are input, output, forget and cell.
    float& memory = cell[unit.index];
    const auto gate = [&](int64_t which) {
      const float peeped =
          peepholes != nullptr ? peepholes[which * size + unit.column] * memory : 0;
      return activate(0, sum(unit, which) + peeped);
    };
    const float taken = gate(0);
    const float kept = attributes.couples_gates ? 1 - taken : gate(2);
    memory = kept * memory + taken * activate(1, sum(unit, 3));
    return gate(1) * attributes.functions[2](memory);
  }
};

/// `Weights` is one of the node's matrices on the device of `On`. Its `bind` gives a `Product` of
/// the batch's rows and that matrix, transposed.
template <typename On, typename Weights>
class RecurrenceKernel final : public Kernel {
 public:
  explicit RecurrenceKernel(const Node& node) : attributes_(node) {}

  void prepare(Preparation& preparation) override {
    weights_.prepare(preparation);
    candidate_weights_.prepare(preparation);
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t batch = shapes.output(1).shape()[1];
    const int64_t units = shapes.output(1).element_count();
    const Product gates = weights_.bind(shapes, batch);
    const Product candidate = is_gru() ? candidate_weights_.bind(shapes, batch) : gates;
    return {[this, gates, candidate](KernelContext& context) { run(gates, candidate, context); },
            scratch_for<float>(attributes_.first_gates() * units) + gates.scratch_bytes() +
                (is_gru() ? 2 * scratch_for<float>(units) + candidate.scratch_bytes() : 0)};
  }

 private:
  using Product = typename Weights::Product;

  void run(const Product& gates, const Product& candidate, KernelContext& context) const {
    RecurrenceJob job = first_job(context);
    const auto run_phase = [&](RecurrenceJob::Phase phase) {
      job.phase = phase;
      On(context).for_each(job.batch * job.size, 64, job);
    };
    const auto multiply = gates.multiplier(context);
    const auto multiply_candidate = is_gru() ? candidate.multiplier(context) : multiply;
    run_phase(RecurrenceJob::Phase::start);
    for (; job.step < job.steps; ++job.step) {
      multiply(job.hidden, job.product);
      if (is_gru()) {
        run_phase(RecurrenceJob::Phase::reset);
        multiply_candidate(job.reset_hidden, job.candidate_product);
      }
      run_phase(RecurrenceJob::Phase::update);
    }
  }

  bool is_gru() const { return attributes_.cell == Cell::gru; }

  RecurrenceJob first_job(KernelContext& context) const {
    const Inputs inputs = context.inputs();
    const auto floats = [&](size_t input) { return elements_or_null<float>(inputs.find(input)); };
    const Shape& state = context.output(1).shape();
    const int64_t units = state.element_count();
    return {.projected = floats(recurrence_input::projected),
            .candidate_bias = floats(recurrence_input::candidate_bias),
            .lengths = elements_or_null<int64_t>(inputs.find(recurrence_input::lengths)),
            .initial_hidden = floats(recurrence_input::initial_hidden),
            .initial_cell = floats(recurrence_input::initial_cell),
            .peepholes = floats(recurrence_input::peepholes),
            .product = context.scratch<float>(attributes_.first_gates() * units),
            .reset_hidden = is_gru() ? context.scratch<float>(units) : nullptr,
            .candidate_product = is_gru() ? context.scratch<float>(units) : nullptr,
            .hidden = elements<float>(context.output(1)),
            .cell = elements<float>(context.output(2)),
            .sequence = elements<float>(context.output(0)),
            .steps = inputs[0].shape()[0],
            .batch = state[1],
            .size = state[2],
            .step = 0,
            .phase = RecurrenceJob::Phase::start,
            .attributes = attributes_};
  }

  RecurrenceAttributes attributes_;
  Weights weights_{recurrence_input::weights};
  Weights candidate_weights_{recurrence_input::candidate_weights};
};

}  // namespace tare::internal
