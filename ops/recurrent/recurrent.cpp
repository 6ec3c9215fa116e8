// RNN, GRU and LSTM. Each direction becomes one matrix product over all steps, and a recurrence.
#include <algorithm>
#include <limits>

#include "core/base/join.h"
#include "core/op/expander.h"
#include "ops/recurrent/recurrence.h"

namespace tare::internal {

RecurrenceAttributes::RecurrenceAttributes(const Node& node)
    : clip(node.attribute("clip", std::numeric_limits<float>::infinity())),
      cell(node.choice<Cell>("cell", {"RNN", "GRU", "LSTM"})),
      runs_backwards(node.flag("backwards")),
      resets_product(node.flag("linear_before_reset")),
      couples_gates(node.flag("input_forget")) {
  TARE_CHECK_MODEL(clip > 0, "clip is {}; expected a positive number", clip);
  const std::span kinds = node.integers("functions");
  const Floats& parameters = *node.find<Floats>("parameters");
  for (size_t index = 0; index < kinds.size(); ++index) {
    functions[index] = {static_cast<GateFunction::Kind>(kinds[index]), parameters[2 * index],
                        parameters[2 * index + 1]};
  }
}

namespace {

/// Outputs keep an axis for the direction: [steps, 1, batch, size], and twice [1, batch, size].
void recurrence_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  namespace at = recurrence_input;
  const RecurrenceAttributes attributes(node);
  const Shape& projected = inputs[at::projected].shape();
  TARE_CHECK(projected.rank() == 3, "expected an input with 3 axes, but it has {}",
             projected.rank());
  const int64_t batch = projected[1];
  const int64_t size = node.attribute("hidden_size", projected[2] / attributes.gates());
  const auto expect = [&](size_t input, std::string_view name, const Shape& shape) {
    TARE_CHECK(!inputs.has(input) || inputs[input].shape() == shape,
               "with {} units and a batch of {}, expected {} to give each direction {}, but got {}",
               size, batch, name, shape.to_string(), inputs[input].shape().to_string());
  };
  expect(at::projected, "X times W",
         {projected[0], batch, checked_multiply(attributes.gates(), size)});
  expect(at::weights, "R", {attributes.first_gates() * size, size});
  expect(at::candidate_weights, "the end of R", {size, size});
  expect(at::candidate_bias, "the end of B", {size});
  expect(at::lengths, "sequence_lens", {batch});
  expect(at::initial_hidden, "initial_h", {batch, size});
  expect(at::initial_cell, "initial_c", {batch, size});
  expect(at::peepholes, "P", {3 * size});
  std::ranges::fill(outputs, Shape{1, batch, size});
  outputs[0] = {projected[0], 1, batch, size};
}

class RecurrentLayer {
 public:
  explicit RecurrentLayer(Expander& expander)
      : e_(expander),
        node_(expander.node()),
        cell_(is_quantized() ? "LSTM" : node_.op),
        direction_(node_.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::both ? 2 : 1),
        is_batch_first_(node_.flag("layout")) {
    read_functions();
  }

  void expand() {
    const ValueId x = swapped(e_.input(0));
    const ValueId lengths =
        e_.has(4) ? e_.lengths_up_to(e_.input(4), e_.size_along(x, 0)) : no_value;
    std::array<std::vector<ValueId>, 3> results;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const std::vector<ValueId> outputs = recur(x, lengths, direction);
      for (size_t output = 0; output < results.size(); ++output) {
        results[output].push_back(outputs[output]);
      }
    }
    if (node_.has_output(0)) {
      const ValueId sequence = joined(results[0], 1);
      e_.give(0, is_batch_first_ ? e_.add("Transpose", {sequence}, {{"perm", Integers{2, 0, 1, 3}}})
                                 : sequence);
    }
    for (size_t output = 1; output < node_.outputs.size(); ++output) {
      e_.give(output, swapped(joined(results[output], 0)));
    }
  }

 private:
  enum class Direction : uint8_t { forward, reverse, both };

  bool is_quantized() const { return node_.op == "com.microsoft.DynamicQuantizeLSTM"; }

  /// Only the functions that take parameters use one up.
  void read_functions() {
    Strings defaults{"Sigmoid", "Tanh", "Tanh"};
    if (cell_ != "LSTM") {
      defaults = cell_ == "GRU" ? Strings{"Sigmoid", "Tanh"} : Strings{"Tanh"};
    }
    const size_t count = defaults.size();
    const Strings* names = node_.find<Strings>("activations");
    TARE_CHECK_MODEL(names == nullptr || names->size() >= count * directions_,
                     "expected {} activations", count * directions_);
    const auto alphas = node_.attribute<Floats>("activation_alpha", {});
    const auto betas = node_.attribute<Floats>("activation_beta", {});
    const std::array<std::string_view, 4> known{"Sigmoid", "Tanh", "Relu", "HardSigmoid"};
    size_t used = 0;
    for (size_t index = 0; index < count * directions_; ++index) {
      const std::string& name = names != nullptr ? (*names)[index] : defaults[index % count];
      const auto* found = std::ranges::find(known, name);
      TARE_CHECK_SUPPORTED(found != known.end(), "an activation is '{}'; expected one of {}", name,
                           join(known));
      kinds_[index / count].push_back(found - known.begin());
      parameters_[index / count].push_back(used < alphas.size() ? alphas[used] : 0.2F);
      parameters_[index / count].push_back(used < betas.size() ? betas[used] : 0.5F);
      used += name == "HardSigmoid" ? 1 : 0;
    }
  }

  /// Between the node's layout and the one that has the batch second.
  ValueId swapped(ValueId value) {
    return is_batch_first_ ? e_.add("Transpose", {value}, {{"perm", Integers{1, 0, 2}}}) : value;
  }

  ValueId joined(const std::vector<ValueId>& parts, int64_t axis) {
    return parts.size() == 1 ? parts[0] : e_.add("Concat", parts, {{"axis", axis}});
  }

  /// One direction's share of an input, which may be left out.
  ValueId share(size_t input, int64_t direction, int64_t axis = 0) {
    if (!e_.has(input)) {
      return no_value;
    }
    const ValueId checked =
        e_.add("tare.Directions", {e_.input(input)},
               {{"axis", axis}, {"count", directions_}, {"input", static_cast<int64_t>(input)}});
    return e_.add("Gather", {checked, e_.integer(direction)}, {{"axis", axis}});
  }

  /// The parts [first, end) of the `parts` equal ones that the first axis has.
  ValueId rows(ValueId value, int64_t first, int64_t end, int64_t parts) {
    const ValueId size = e_.add("Shape", {value}, {{"end", 1}});
    const auto bound = [&](int64_t part) {
      return e_.add("Div", {e_.add("Mul", {size, e_.integer(part)}), e_.integer(parts)});
    };
    return e_.add("Slice", {value, bound(first), bound(end)});
  }

  ValueId transposed(ValueId matrix) {
    return e_.add("Transpose", {matrix}, {{"perm", Integers{1, 0}}});
  }

  /// Quantized weights are stored the other way round.
  ValueId projected(ValueId x, int64_t direction) {
    if (is_quantized()) {
      return e_.add("com.microsoft.DynamicQuantizeMatMul",
                    {x, share(1, direction), parameter(8, direction), parameter(9, direction)});
    }
    return e_.add("MatMul", {x, transposed(share(1, direction))});
  }

  /// The state is never quantized, so these are floats in any case.
  ValueId recurrent_weights(int64_t direction) {
    const ValueId stored = share(2, direction);
    if (is_quantized()) {
      return transposed(
          e_.add("DequantizeLinear", {stored, parameter(10, direction), parameter(11, direction)}));
    }
    return stored;
  }

  /// One direction's scales or zero points.
  ValueId parameter(size_t input, int64_t direction) {
    return e_.add("Gather", {e_.input(input), e_.integer(direction)});
  }

  std::vector<ValueId> recur(ValueId x, ValueId lengths, int64_t direction) {
    namespace at = recurrence_input;
    const bool is_gru = cell_ == "GRU";
    const int64_t batch_axis = is_batch_first_ ? 1 : 0;
    std::vector<ValueId> inputs{projected(x, direction),
                                recurrent_weights(direction),
                                no_value,
                                no_value,
                                lengths,
                                share(5, direction, batch_axis),
                                share(6, direction, batch_axis),
                                share(7, direction)};
    if (is_gru) {
      inputs[at::candidate_weights] = rows(inputs[at::weights], 2, 3, 3);
      inputs[at::weights] = rows(inputs[at::weights], 0, 2, 3);
    }
    if (const ValueId biases = share(3, direction); biases != no_value) {
      ValueId recurrent = rows(biases, 1, 2, 2);
      if (is_gru) {
        // The reset gate may come between the candidate's two biases.
        inputs[at::candidate_bias] = rows(biases, 5, 6, 6);
        const ValueId zeros =
            e_.add("Expand", {e_.scalar(0), e_.add("Shape", {inputs[at::candidate_bias]})});
        recurrent = e_.add("Concat", {rows(biases, 3, 5, 6), zeros}, {{"axis", 0}});
      }
      inputs[at::projected] =
          e_.add("Add", {inputs[at::projected], e_.add("Add", {rows(biases, 0, 1, 2), recurrent})});
    }
    Attributes attributes =
        node_.only({"clip", "hidden_size", "input_forget", "linear_before_reset"});
    attributes["cell"] = cell_;
    attributes["backwards"] = int64_t{direction == 1 || direction_ == Direction::reverse ? 1 : 0};
    attributes["functions"] = kinds_[direction];
    attributes["parameters"] = parameters_[direction];
    return e_.add_node("tare.Recurrence", inputs, attributes, 3).outputs;
  }

  Expander& e_;
  const Node& node_;
  std::string cell_;
  Direction direction_;
  int64_t directions_;
  bool is_batch_first_;
  /// For each direction.
  std::array<Integers, 2> kinds_;
  std::array<Floats, 2> parameters_;
};

Shape directions_shape(const Node& node, Inputs inputs) {
  const Shape& shape = inputs[0].shape();
  TARE_CHECK(
      shape.rank() >= 2 && shape[static_cast<int>(node.required("axis"))] == node.required("count"),
      "input {} is of shape {}; expected {} directions on its axis {}", node.required("input"),
      shape.to_string(), node.required("count"), node.required("axis"));
  return shape;
}

SchemaBuilder recurrent(std::string op, size_t outputs, unsigned weights = 0) {
  return SchemaBuilder(std::move(op))
      .since(7)
      .input("X")
      .input("W", weights)
      .input("R", weights)
      .input("B", is::optional)
      .input("sequence_lens", is::index | is::optional)
      .input("initial_h", is::optional)
      .outputs(std::vector(outputs, DataType::undefined), 0)
      .attributes<Floats>({"activation_alpha", "activation_beta"})
      .attributes<Strings>({"activations"})
      .attributes<float>({"clip"})
      .attributes<std::string>({"direction"})
      .attributes<int64_t>({"hidden_size", "layout"})
      .expands([](Expander& e) { RecurrentLayer(e).expand(); });
}

SchemaBuilder lstm(std::string op, unsigned weights = 0) {
  return recurrent(std::move(op), 3, weights)
      .input("initial_c", is::optional)
      .input("P", is::optional)
      .attributes<int64_t>({"input_forget"});
}

TARE_SCHEMA = recurrent("RNN", 2);
TARE_SCHEMA = recurrent("GRU", 2).attributes<int64_t>({"linear_before_reset"});
TARE_SCHEMA = lstm("LSTM");
TARE_SCHEMA = lstm("com.microsoft.DynamicQuantizeLSTM", is::any_type)
                  .since(1)
                  .input("W_scale")
                  .input("W_zero_point", is::any_type)
                  .input("R_scale")
                  .input("R_zero_point", is::any_type);

TARE_SCHEMA = helper_view("tare.Directions", directions_shape)
                  .attributes<int64_t>({"axis", "count", "input"});
TARE_SCHEMA =
    SchemaBuilder("tare.Recurrence")
        .input("projected")
        .input("weights")
        .input("candidate_weights", is::optional)
        .input("candidate_bias", is::optional)
        .input("lengths", is::index | is::optional)
        .input("initial_hidden", is::optional)
        .input("initial_cell", is::optional)
        .input("peepholes", is::optional)
        .outputs(std::vector(3, DataType::undefined), 3)
        .attributes<std::string>({"cell"})
        .attributes<float>({"clip"})
        .attributes<int64_t>({"backwards", "hidden_size", "input_forget", "linear_before_reset"})
        .attributes<Integers>({"functions"})
        .attributes<Floats>({"parameters"})
        .shapes(recurrence_shapes);

}  // namespace
}  // namespace tare::internal
