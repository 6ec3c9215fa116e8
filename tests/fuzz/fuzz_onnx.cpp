// An ONNX model runs or is refused.
#include "core/import/onnx/onnx_import.h"
#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_onnx(std::string_view bytes) {
  unless_refused([&] {
    load_and_run(import_onnx(file_with(bytes)), bytes.size());
    return true;
  });
}

}  // namespace tare::internal
