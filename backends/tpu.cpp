// Says where the TPU back end lies. This is part of libtare even where the back end is not built.
#include "core/device/backend.h"

namespace tare::internal {
namespace {

const BackendLibraryDeclaration tpu_library({
    .kind = DeviceKind::tpu,
    .file = "libtare_tpu.so",
    .variable = "TARE_TPU_BACKEND",
    .description = "the back end 'tpu'",
    .how_to_build = "run `tools/scripts/setup pjrt` for PJRT's header and build tare again",
});

}  // namespace
}  // namespace tare::internal
