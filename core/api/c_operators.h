// Registers operators and kernels that are written in C.
#pragma once

#include "tare/c_op.h"
#include "tare/registration.h"

namespace tare::internal {

Registration register_c_operator(const tare_operator* given);
Registration register_c_kernel(const tare_kernel* given);

}  // namespace tare::internal
