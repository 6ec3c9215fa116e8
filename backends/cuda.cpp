// Says where the CUDA back end lies. This is part of libtare even where the back end is not built.
#include "core/device/backend.h"

namespace tare::internal {
namespace {

const BackendLibraryDeclaration cuda_library({
    .kind = DeviceKind::cuda,
    .file = "libtare_cuda.so",
    .variable = "TARE_CUDA_BACKEND",
    .description = "the CUDA back end, which needs NVIDIA's driver and CUDA 13's libraries",
    .how_to_build = "build tare where the CUDA toolkit is installed",
});

}  // namespace
}  // namespace tare::internal
