#include "core/passes/precision/policy.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/op/schema.h"

namespace tare::internal::precision {
namespace {

struct Rule {
  Kind kind;
  /// A letter for each input: factor, bias, activation, or '-' for exact. The last one repeats.
  std::string_view roles;
  /// With a space on each side of a name.
  std::string_view operators;
};

constexpr std::array rules{
    Rule{Kind::product, "ffb", " Conv ConvTranspose Gemm MatMul "},
    Rule{Kind::product, "fff-ff-", " Attention "},
    Rule{Kind::product, "fff-", " tare.Attend "},
    Rule{Kind::activation, "a", " Add Sub Mul Div PRelu Concat "},
    Rule{Kind::activation, "a-",
         " Relu LeakyRelu Clip Elu Selu Celu Gelu Erf Mish Swish HardSwish Sigmoid HardSigmoid Tanh"
         " Softplus Neg BatchNormalization LayerNormalization MaxPool AveragePool"
         " GlobalAveragePool ReduceMean Resize RoiAlign Cast Transpose Slice Split Gather Expand"
         " Tile org.pytorch._caffe2.NCHW2NHWC org.pytorch._caffe2.NHWC2NCHW "},
    Rule{Kind::activation, "a-a-", " Pad "},
    Rule{Kind::activation, "-a", " Where "},
    Rule{Kind::activation, "---a", " tare.PyramidRoiAlign "},
};

Rule rule_for(const Node& node) {
  const Schema& schema = schema_of(node);
  if (schema.is_view) {
    return {Kind::activation, "a-"};
  }
  const std::string word = " " + node.op + " ";
  const auto* found = std::ranges::find_if(
      rules, [&](const Rule& rule) { return rule.operators.find(word) != std::string_view::npos; });
  return found != rules.end() && !schema.is_external ? *found : Rule{Kind::exact, "-"};
}

}  // namespace

Kind kind_of(const Node& node) { return rule_for(node).kind; }

Role role_of(const Node& node, size_t input) {
  if ((schema_of(node).input_flags(input) & is::shape_only) != 0) {
    return Role::shape;
  }
  const std::string_view roles = rule_for(node).roles;
  switch (roles[std::min(input, roles.size() - 1)]) {
    case 'f':
      return Role::factor;
    case 'b':
      return Role::addend;
    case 'a':
      return Role::activation;
    default:
      return Role::exact;
  }
}

}  // namespace tare::internal::precision
