// FusedMatMul, FusedGemm and FusedConv, as the nodes that ONNX Runtime merged into them. tare's own
// passes then merge what its engines can take.
#include <algorithm>
#include <array>

#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "ops/conv/conv_attributes.h"

namespace tare::internal {
namespace {

/// With `batch_inside`, the matrices' rows lie on the first axis: [rows, batch..., columns].
struct StoredMatrices {
  Shape batch;
  int64_t rows;
  int64_t columns;

  StoredMatrices(const Node& node, const Shape& stored) {
    const int rank = stored.rank();
    TARE_CHECK(rank >= 2, "cannot transpose an input of shape {}", stored.to_string());
    const int lead = node.flag("batch_inside") ? 1 : 0;
    batch = sub_shape(stored, lead, rank - 2 + lead);
    rows = stored[lead > 0 ? 0 : rank - 2];
    columns = stored[rank - 1];
  }
};

Shape one_batch_axis_shape(const Node& node, Inputs inputs) {
  const auto [batch, rows, columns] = StoredMatrices(node, inputs[0].shape());
  return node.flag("batch_inside") ? Shape{rows, batch.element_count(), columns}
                                   : Shape{batch.element_count(), rows, columns};
}

Shape batch_axes_like_shape(const Node& node, Inputs inputs) {
  return concatenate(StoredMatrices(node, inputs[1].shape()).batch,
                     sub_shape(inputs[0].shape(), 1, 3));
}

/// A Transpose has to know its rank, so it works on three axes.
ValueId oriented_operand(Expander& e, size_t input, bool transposes, bool batch_inside) {
  if (!transposes && !batch_inside) {
    return e.input(input);
  }
  Integers order = batch_inside ? Integers{1, 0, 2} : Integers{0, 1, 2};
  if (transposes) {
    std::swap(order[1], order[2]);
  }
  const Attributes place{{"batch_inside", int64_t{batch_inside ? 1 : 0}}};
  const ValueId stored = e.add("tare.OneBatchAxis", {e.input(input)}, place);
  return e.add("tare.BatchAxesLike",
               {e.add("Transpose", {stored}, {{"perm", order}}), e.input(input)}, place);
}

void expand_fused_matmul(Expander& e) {
  const Node& node = e.node();
  const ValueId a = oriented_operand(e, 0, node.flag("transA"), node.flag("transBatchA"));
  const ValueId b = oriented_operand(e, 1, node.flag("transB"), node.flag("transBatchB"));
  const ValueId product = e.add("MatMul", {a, b});
  const float alpha = node.attribute("alpha", 1.0F);
  e.give(0, alpha == 1 ? product : e.add("Mul", {product, e.scalar(alpha)}));
}

/// Empty if the node has none.
std::string merged_activation(const Node& node) {
  constexpr std::array known{
      "",     "Clip",    "Elu",      "HardSigmoid", "HardSwish", "LeakyRelu",      "Relu",
      "Selu", "Sigmoid", "Softplus", "Softsign",    "Tanh",      "ThresholdedRelu"};
  std::string name = node.attribute<std::string>("activation", "");
  TARE_CHECK_SUPPORTED(std::ranges::count(known, name) > 0, "the activation '{}' is not supported",
                       name);
  return name;
}

void expand_fused_gemm(Expander& e) {
  const Node& node = e.node();
  const ValueId product =
      e.add("Gemm", node.inputs, node.only({"alpha", "beta", "transA", "transB"}));
  Attributes parameters;
  for (const std::string key : {"alpha", "beta", "gamma"}) {
    if (const auto* value = node.find<float>("activation_" + key)) {
      parameters[key] = *value;
    }
  }
  const std::string activation = merged_activation(node);
  e.give(0, activation.empty() ? product : e.add(activation, {product}, parameters));
}

ValueId activated_by_list(Expander& e, ValueId x) {
  const std::string activation = merged_activation(e.node());
  const auto given = e.node().attribute<Floats>("activation_params", {});
  const auto expect = [&](size_t count) {
    TARE_CHECK_MODEL(given.size() == count, "expected {} activation_params for '{}', but it has {}",
                     count, activation, given.size());
  };
  if (activation == "Clip") {
    expect(2);
    return e.add("Clip", {x, e.scalar(given[0]), e.scalar(given[1])});
  }
  if (activation == "HardSigmoid") {
    expect(2);
    return e.add(activation, {x}, {{"alpha", given[0]}, {"beta", given[1]}});
  }
  if (activation == "LeakyRelu") {
    expect(1);
    return e.add(activation, {x}, {{"alpha", given[0]}});
  }
  expect(0);
  return activation.empty() ? x : e.add(activation, {x});
}

void expand_fused_conv(Expander& e) {
  const ValueId convolved =
      e.add("Conv", {e.input(0), e.input(1), e.input(2)},
            e.node().only({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  e.give(0, activated_by_list(e, e.has(3) ? e.add("Add", {convolved, e.input(3)}) : convolved));
}

TARE_SCHEMA =
    helper_view("tare.OneBatchAxis", one_batch_axis_shape).attributes<int64_t>({"batch_inside"});
TARE_SCHEMA = helper_view("tare.BatchAxesLike", batch_axes_like_shape)
                  .input("like", only_for_its_shape)
                  .attributes<int64_t>({"batch_inside"});

TARE_OP(com.microsoft.FusedMatMul)
    .input("A")
    .input("B")
    .attributes<float>({"alpha"})
    .attributes<int64_t>({"transA", "transB", "transBatchA", "transBatchB"})
    .expands(expand_fused_matmul);
TARE_OP(com.microsoft.FusedGemm)
    .input("A")
    .input("B")
    .input("C", is::optional)
    .attributes<float>({"activation_alpha", "activation_beta", "activation_gamma", "alpha", "beta"})
    .attributes<int64_t>({"transA", "transB"})
    .attributes<std::string>({"activation"})
    .expands(expand_fused_gemm);
TARE_SCHEMA = with_conv_attributes(SchemaBuilder("com.microsoft.FusedConv"))
                  .input("X")
                  .input("W")
                  .input("B", is::optional)
                  .input("Z", is::optional)
                  .attributes<std::string>({"activation"})
                  .attributes<Floats>({"activation_params"})
                  .expands(expand_fused_conv);

}  // namespace
}  // namespace tare::internal
