// Fits an array from a file to a model's input, or says how to save one that fits.
#pragma once

#include "core/graph/model.h"

namespace tare::internal {

/// Throws unless the array's shape suits the input. The message has the mend if the array only has
/// its channels at the other end, or lacks the batch axis.
void check_array_shape(const Model& model, const Port& port, const Tensor& array);

/// The array in the input's type. Floats may be rounded to narrower floats; any other change of a
/// value is an error.
Tensor convert_array(const Port& port, const Tensor& array, const TensorFactory& memory);

}  // namespace tare::internal
