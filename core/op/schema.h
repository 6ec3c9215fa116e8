// What an operator means, on any device: its inputs, attributes, types and shapes.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/check.h"
#include "core/graph/model.h"
#include "core/op/reach.h"
#include "tare/registration.h"

namespace tare::internal {

/// Flags for an input. With no flag for its type, it shares the node's main type, "T".
namespace is {
enum InputFlag : uint16_t {
  optional = 1,
  repeated = 2,  ///< The last input, given any number of times.
  index = 4,     ///< int32 or int64.
  boolean = 8,
  any_type = 16,
  /// The output's shape depends on this input's values, so the shape rule may read them.
  shape_source = 32,
  /// The kernel looks at the shape alone.
  shape_only = 64,
  /// A sequence, whose elements have the type. With neither this flag nor the next, it is a tensor.
  sequence = 128,
  /// A tensor, a sequence or an optional.
  any_container = 256,
  /// A list of sizes or axes.
  sizes = index | shape_source,
};
}  // namespace is

/// Sets the types of a node's outputs. It calls `check_body` on each nested graph, once it has
/// given that graph's inputs their types.
using TypeRule =
    std::function<void(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body)>;

/// Checks the inputs' shapes and gives those of the outputs, so that kernels need check neither.
/// Only inputs marked `shape_source` are sure to have values.
using ShapeRule = std::function<void(const Node& node, Inputs inputs, std::span<Shape> outputs)>;

class Expander;
/// Adds the nodes that take the place of one (see expander.h).
using Expansion = void (*)(Expander& expander);

struct Schema {
  struct Input {
    std::string name;
    unsigned flags = 0;
  };

  std::string op;
  int64_t first_opset = 1;
  std::vector<Input> inputs;
  /// `undefined` stands for T. All but `required_outputs` may be left out.
  std::vector<DataType> output_types{DataType::undefined};
  size_t required_outputs = 1;
  bool repeated_outputs = false;
  /// Each name with its type's index in Attribute.
  std::vector<std::pair<std::string, size_t>> attribute_types;
  size_t body_count = 0;
  TypeRule type_rule;
  /// Empty if data decides the shapes; the kernel then makes its own outputs.
  ShapeRule shape_rule;
  /// For plans, if data decides the shapes: the largest that they can be. May be empty.
  ShapeRule bound_rule;
  /// Null if it cannot run in bands. A view needs none.
  ReachRule reach_rule = nullptr;
  /// The output is the first input's elements under another shape. There is no kernel, unless
  /// assign_layouts gives it one for when they are not the same bytes.
  bool is_view = false;
  /// Asked when the output has as many elements as the first input: whether it has them in the
  /// same order, so that the step can be skipped. As for a shape rule, only inputs marked
  /// `shape_source` are sure to have values. May be null.
  bool (*keeps_order)(const Node& node, Inputs inputs) = nullptr;
  /// For an operator that only permutes its input's axes: the input's axis for each of the
  /// output's, at that rank. The step is skipped if the layouts make them the same bytes.
  Integers (*axis_order)(const Node& node, int rank) = nullptr;
  /// The fallback for a node that no engine takes. Engines are asked only if there is a shape rule.
  Expansion expansion = nullptr;
  /// Puts a node into the form that tare's own kernels take, and adds nothing if it has that form.
  /// A user's kernel gets the node as the file has it.
  Expansion canonicalisation = nullptr;
  /// Its expansion only moves its inputs, so 16-bit floats need not be widened for it.
  bool keeps_halves = false;
  /// It gives other values each time that it runs, so it is never computed ahead of a run.
  bool is_random = false;
  /// A user has defined it. It takes any attributes, and only users' kernels run it.
  bool is_external = false;

  bool needs_kernel() const { return !is_view && expansion == nullptr; }
  bool allows_kernel() const { return !is_view && (expansion == nullptr || shape_rule); }
  unsigned input_flags(size_t index) const {
    return inputs[std::min(index, inputs.size() - 1)].flags;
  }
  bool has_main_type(size_t input) const {
    return (input_flags(input) & (is::index | is::boolean | is::any_type)) == 0;
  }
};

class SchemaBuilder {
 public:
  explicit SchemaBuilder(std::string op);

  /// The schema holds from this opset until that of the next one registered.
  SchemaBuilder& since(int64_t opset);
  SchemaBuilder& input(std::string name, unsigned flags = 0);
  SchemaBuilder& outputs(std::vector<DataType> types, size_t required = 1);
  SchemaBuilder& repeated_outputs();
  SchemaBuilder& bodies(size_t count);
  SchemaBuilder& types(TypeRule rule);
  /// For an operator whose outputs all have one shape.
  SchemaBuilder& shape(Shape (*rule)(const Node& node, Inputs inputs));
  SchemaBuilder& shapes(ShapeRule rule);
  SchemaBuilder& at_most(ShapeRule rule);
  SchemaBuilder& reaches(ReachRule rule);
  SchemaBuilder& view();
  SchemaBuilder& expands(Expansion expansion);
  SchemaBuilder& canonicalises(Expansion canonicalisation);
  SchemaBuilder& keeps_halves();
  SchemaBuilder& random();
  SchemaBuilder& no_op_if(decltype(Schema::keeps_order) keeps_order);
  SchemaBuilder& permutes(decltype(Schema::axis_order) axis_order);

  template <typename T>
  SchemaBuilder& attributes(std::initializer_list<const char*> names) {
    return attributes_of_type(Attribute(std::in_place_type<T>).index(), names);
  }

  const Schema& schema() const { return schema_; }

 private:
  SchemaBuilder& attributes_of_type(size_t type, std::initializer_list<const char*> names);

  Schema schema_;
};

/// Registers a schema for good.
struct SchemaRegistration {
  SchemaRegistration(const SchemaBuilder& builder);  // NOLINT(*-explicit-*)
};

/// Lets a user's schema outrank tare's own for as long as the result lives.
[[nodiscard]] Registration register_external_schema(Schema schema);

/// Null if tare lacks the operator at the node's opset.
const Schema* find_schema(const Node& node);
/// For a node of a model that has been checked.
const Schema& schema_of(const Node& node);
/// tare's own, by name and then opset.
std::vector<const Schema*> all_schemas();

/// The shape rule of most operators.
Shape same_as_input(const Node& node, Inputs inputs);

}  // namespace tare::internal

#define TARE_JOIN_TOKENS(a, b) a##b
#define TARE_UNIQUE_NAME(prefix, number) TARE_JOIN_TOKENS(prefix, number)

/// Registers the SchemaBuilder that follows, for operators that share a description.
#define TARE_SCHEMA const ::tare::internal::SchemaRegistration TARE_UNIQUE_NAME(op_, __COUNTER__)
#define TARE_OP(name) TARE_SCHEMA = ::tare::internal::SchemaBuilder(#name)
