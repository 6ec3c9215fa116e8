// What tare's own schemas promise to the passes and the planner.
#include "core/op/schema.h"

#include <gmock/gmock.h>

#include <map>

#include "core/tensor/views.h"

namespace tare::internal {
namespace {

Tensor list_of(const Integers& values) {
  Tensor tensor(DataType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.values<int64_t>().begin());
  return tensor;
}

TEST(Schemas, RulesForSkippingAStepReadNoValuesButThoseOfShapeSources) {
  struct Case {
    std::vector<Integers> arguments;
    bool is_skipped;
  };
  const std::multimap<std::string, Case> cases{{"Expand", {{{1, 3}}, true}},
                                               {"Gather", {{{0}}, false}},
                                               {"Slice", {{{0}, {3}, {1}}, true}},
                                               {"Slice", {{{0}, {3}, {1}, {1}}, true}},
                                               {"Slice", {{{-1}, {-4}, {1}, {-1}}, false}}};
  for (const Schema* schema : all_schemas()) {
    SCOPED_TRACE(schema->op);
    if (schema->keeps_order == nullptr) {
      continue;
    }
    EXPECT_TRUE(cases.contains(schema->op));
    for (auto [at, end] = cases.equal_range(schema->op); at != end; ++at) {
      std::vector tensors{placeholder(DataType::float32, {1, 3})};
      for (const Integers& values : at->second.arguments) {
        const bool is_known = (schema->input_flags(tensors.size()) & is::shape_source) != 0;
        tensors.push_back(is_known ? list_of(values)
                                   : placeholder(DataType::int64, {std::ssize(values)}));
      }
      std::vector<const Tensor*> inputs(tensors.size());
      std::ranges::transform(tensors, inputs.begin(), [](const Tensor& input) { return &input; });
      EXPECT_EQ(schema->keeps_order({.op = schema->op}, Inputs(inputs)), at->second.is_skipped);
    }
  }
}

}  // namespace
}  // namespace tare::internal
