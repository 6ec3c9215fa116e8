#include "ops/tpu/form.h"

#include <algorithm>
#include <limits>
#include <map>

namespace tare::internal::hlo {
namespace {

/// Lowering gives a delegate's nodes to its programs, and binds none.
class NoKernel final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& /*shapes*/) const override {
    fail(ErrorCode::internal, "it runs only as part of a program");
  }
};

std::map<std::string, Form>& forms() {
  static std::map<std::string, Form> by_op;
  return by_op;
}

std::optional<std::string> unless_types_exist(const EngineRequest& request) {
  const Node& node = request.node;
  std::vector<ValueId> ids = node.outputs;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if ((schema_of(node).input_flags(index) & (is::shape_source | is::shape_only)) == 0) {
      ids.push_back(node.inputs[index]);
    }
  }
  for (const ValueId id : ids) {
    if (id != no_value && !has_type(request.model.values[id].type)) {
      return fmt::format("takes no {}", name_of(request.model.values[id].type));
    }
  }
  return std::nullopt;
}

}  // namespace

void FormContext::fail_if(const Array& condition, std::string message) {
  faults.push_back(
      {reshape(reduce(Fold::maximum, condition, AxisSet().set()), {1}), std::move(message)});
}

Array FormContext::checked_indices(const Array& indices, int64_t size) {
  expect_int32_positions(size);
  const auto length = static_cast<double>(size);
  fail_if((indices < -length) | (indices >= length),
          fmt::format("an index is out of range for an axis of size {}", size));
  const Array narrow = convert_to(DataType::int32, indices);
  return select(narrow < 0, narrow + length, narrow);
}

void expect_int32_positions(int64_t size) {
  TARE_CHECK_SUPPORTED(size <= std::numeric_limits<int32_t>::max(),
                       "an axis of size {} is too long for a TPU's indices", size);
}

size_t table_length(int64_t entries) {
  constexpr int64_t most_entries = int64_t{1} << 22U;
  TARE_CHECK_SUPPORTED(entries <= most_entries,
                       "it needs a table of {} entries, and on a TPU the most is {}", entries,
                       most_entries);
  return entries;
}

Array remap(const Array& x, int axis, int64_t size, FunctionRef<int64_t(int64_t)> source_of,
            double filler) {
  expect_int32_positions(x.shape[axis]);
  std::vector<int32_t> table(table_length(size));
  for (int64_t position = 0; position < size; ++position) {
    table[position] = static_cast<int32_t>(source_of(position));
  }
  const Array sources = x.function->indices(table);
  const Array moved = take(x, sources, axis);
  return std::ranges::count(table, -1) == 0
             ? moved
             : select(along_axis(sources < 0, axis, x.rank()), filler, moved);
}

EngineBuilder engine_for(std::string op, Form form) {
  forms().emplace(op, std::move(form));
  return EngineBuilder(std::move(op), DeviceKind::tpu, create_kernel<NoKernel>)
      .named("stablehlo", 0);
}

DeferredForm::DeferredForm(const EngineBuilder& builder) {
  all().push_back(builder);
  all().back().unless([own = builder.engine().refusal](const EngineRequest& request) {
    const std::optional<std::string> refusal = unless_types_exist(request);
    return refusal || !own ? refusal : own(request);
  });
}

std::vector<EngineBuilder>& DeferredForm::all() {
  static std::vector<EngineBuilder> engines;
  return engines;
}

const Form& form_of(const Node& node) {
  TARE_CHECK_SUPPORTED(!node.engine->is_external, "a TPU runs no kernel of a user's");
  return forms().at(node.op);
}

}  // namespace tare::internal::hlo
