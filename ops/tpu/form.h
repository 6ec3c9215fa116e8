// An operator's form: how one of its nodes is written in StableHLO. Forms lie with their operators,
// in ops/FAMILY/*_stablehlo.cpp.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/op/engine.h"
#include "ops/tpu/stablehlo.h"

namespace tare::internal::hlo {

/// Something that a node's data must not do.
struct Fault {
  /// A boolean list of one.
  Array is_raised;
  std::string message;
};

/// What a form is given. It returns the node's first output, and `give`s any others. Each is then
/// brought to the output's type and shape, so it need only have the right elements in order.
class FormContext {
 public:
  FormContext(Function& target, const Node& written, const KernelShapes& shapes,
              std::vector<Array> arrays)
      : function(target), node(written), shapes_(shapes), arrays_(std::move(arrays)) {}

  Function& function;
  const Node& node;

  /// As a shape rule sees them. Those marked `shape_source` are only here.
  Inputs inputs() const { return shapes_.inputs(); }
  bool has(size_t input) const { return inputs().has(input); }
  const Array& operator[](size_t input) const { return arrays_[input]; }
  std::span<const Array> arrays() const { return arrays_; }

  const Shape& output_shape(size_t output = 0) const { return shapes_.output(output).shape(); }
  void give(size_t output, const Array& array) { other_outputs.emplace_back(output, array); }

  /// The run is an error if any element of the condition is true.
  void fail_if(const Array& condition, std::string message);
  /// As int32, with the negative ones counted from the end. One out of range is an error.
  Array checked_indices(const Array& indices, int64_t size);

  std::vector<std::pair<size_t, Array>> other_outputs;
  std::vector<Fault> faults;

 private:
  const KernelShapes& shapes_;
  std::vector<Array> arrays_;
};

using Form = std::function<Array(FormContext&)>;

/// Moves x's elements along an axis, to `size` positions. Where `source_of` gives -1 they are
/// `filler`.
Array remap(const Array& x, int axis, int64_t size, FunctionRef<int64_t(int64_t)> source_of,
            double filler = 0);

/// It is an error unless int32 can count the positions on an axis of that size.
void expect_int32_positions(int64_t size);
/// It is an error if a table in the program's text would be longer than is reasonable.
size_t table_length(int64_t entries);

/// With int64, which a TPU emulates.
using Numbers = IntegerTypes::With<float>;
using SignedNumbers = TypeList<float, int8_t, int16_t, int32_t, int64_t>;

/// An engine for a form, which takes no node with a tensor of a type that programs lack. Whatever
/// it accepts, the form must write at any shape.
EngineBuilder engine_for(std::string op, Form form);

/// Keeps an engine until the library registers all that it holds.
struct DeferredForm {
  DeferredForm(const EngineBuilder& builder);  // NOLINT(*-explicit-*)
  static std::vector<EngineBuilder>& all();
};

/// The form of a node that such an engine has taken.
const Form& form_of(const Node& node);

}  // namespace tare::internal::hlo

#define TARE_STABLEHLO(op, ...)                                                    \
  const ::tare::internal::hlo::DeferredForm TARE_UNIQUE_NAME(form_, __COUNTER__) = \
      ::tare::internal::hlo::engine_for(op, __VA_ARGS__)
