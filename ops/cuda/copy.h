// Strided copies, fills and remaps on the device: what ops/cpu/strided_copy.h and remap.h do.
#pragma once

#include "core/tensor/axes.h"
#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {

void copy_region(const Shape& shape, const Tensor& source, const Region& from, Tensor& destination,
                 const Region& to, CudaStream& stream);
void copy_tensor(const Tensor& source, Tensor& destination, CudaStream& stream);

/// Takes each tensor's memory as that many rows, and puts the parts' rows side by side.
void join_rows(Inputs parts, int64_t rows, Tensor& output, CudaStream& stream);

uint64_t remap_scratch_bytes(const KernelShapes& shapes);

/// `source_of(axis, position)` runs on the host. Where it gives -1, the output takes the element
/// at `device_filler` or, if that is null, the low bytes of `filler`.
void remap(KernelContext& context, FunctionRef<int64_t(int, int64_t)> source_of,
           uint64_t filler = 0, const void* device_filler = nullptr);

}  // namespace tare::internal::cuda
