// What a tare.Cache holds.
#pragma once

#include "python/native/callbacks.h"
#include "tare/tensor.h"

namespace tare::python {

/// In Layout::tokens_first. It keeps its owner, by which a run knows where it has room to grow.
using HeldCache = Dropped<Tensor>;

}  // namespace tare::python
