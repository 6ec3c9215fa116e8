// BatchNormalization in training mode.
#pragma once

#include "core/op/expander.h"

namespace tare::internal {

/// Its canonicalisation, after which no kernel of tare's meets that mode.
void use_batch_statistics(Expander& e);

}  // namespace tare::internal
