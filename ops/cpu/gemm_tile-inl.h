// The block of a matrix product that is summed in registers, for each of Highway's targets.
#if defined(TARE_GEMM_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_GEMM_TILE_INL_H
#undef TARE_GEMM_TILE_INL_H
#else
#define TARE_GEMM_TILE_INL_H
#endif

#include "ops/cpu/simd-inl.h"

namespace tare::internal::HWY_NAMESPACE {

// A tile's sums, one row of B and a broadcast element of A fill the register file: 6 x 64 with
// AVX-512, and 6 x 16 with AVX2. NEON multiplies by a lane, so each row's element of A takes a
// register of its own, and 5 x 16 is the most that does not spill.
inline constexpr int registers = HWY_ARCH_ARM_A64 || lanes == 16 ? 32 : 16;
inline constexpr int tile_rows = HWY_ARCH_ARM_A64 ? 5 : 6;
inline constexpr int tile_vectors =
    (registers - (HWY_ARCH_ARM_A64 ? tile_rows : 1)) / (tile_rows + 1);
inline constexpr int64_t tile_columns = tile_vectors * lanes;

}  // namespace tare::internal::HWY_NAMESPACE

#endif
