// An ONNX model runs or is refused.
#include <google/protobuf/wire_format_lite.h>

#include "core/import/onnx/onnx_import.h"
#include "tests/fuzz/fuzz.h"

namespace tare::internal {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

/// Twenty that each call the next twice make a million nodes, which is allowed but too slow to
/// fuzz.
bool has_many_functions(std::string_view bytes) {
  constexpr int functions_field = 25;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  int functions = 0;
  for (uint32_t tag = stream.ReadTag(); tag != 0 && Wire::SkipField(&stream, tag);
       tag = stream.ReadTag()) {
    functions += Wire::GetTagFieldNumber(tag) == functions_field ? 1 : 0;
  }
  return functions > 6;
}

}  // namespace

void fuzz_onnx(std::string_view bytes) {
  if (has_many_functions(bytes)) {
    return;
  }
  unless_refused([&] {
    load_and_run(import_onnx(file_with(bytes)), bytes.size());
    return true;
  });
}

}  // namespace tare::internal
