// The idioms of quantized models, and how they read the QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include <optional>

#include "core/passes/idioms/idiom.h"

namespace tare::internal::idioms {

/// Integers of 8 bits with their float32 scale, and their zero point if they have one.
struct Scaled {
  ValueId values;
  ValueId scale;
  ValueId zero;
};

/// Takes the maker of `value` into the match, whatever its inputs. Null unless that is of that
/// kind.
const Node* take_maker(Match& match, ValueId value, std::string_view kind);
/// The same, if nothing else reads the value. An empty `kind` matches any.
const Node* take_sole_maker(Match& match, ValueId value, std::string_view kind = {});

/// Of a QuantizeLinear or DequantizeLinear with one constant scale above 0, and a constant zero
/// point.
std::optional<Scaled> with_one_scale(const Match& match, const Node& node);
/// The same for the DequantizeLinear that makes `value`, which is taken into the match.
std::optional<Scaled> dequantized(Match& match, ValueId value);

/// For a value between the nodes of a replacement.
ValueId new_value(const Match& match, ValueId like, std::string_view role);

// These give float32, from DequantizeLinear nodes or from the int32 of an integer product.
std::vector<Node> integer_conv(Match& match, ValueId result);
std::vector<Node> integer_line_conv(Match& match, ValueId result);
std::vector<Node> integer_matmul(Match& match, ValueId result);
std::vector<Node> scaled_product(Match& match, ValueId result);

/// For a QuantizeLinear.
std::vector<Node> quantized_result(Match& match, ValueId result);

}  // namespace tare::internal::idioms
