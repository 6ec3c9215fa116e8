// Canonicalisations that leave the small types to two operators, tare.Encode and tare.Decode, so
// that the kernels of the ordinary types know nothing of them. Each adds nothing if there is no
// such type.
#pragma once

#include "core/op/expander.h"

namespace tare::internal {

/// For Cast and CastLike.
void cast_small_types(Expander& e);
void quantize_to_small_types(Expander& e);
/// Returns whether it has added anything.
bool dequantize_small_types(Expander& e);

}  // namespace tare::internal
