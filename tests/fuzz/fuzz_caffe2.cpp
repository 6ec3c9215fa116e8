// A Caffe2 pair runs or is refused. The input is a message whose two fields are the two nets.
#include <google/protobuf/wire_format_lite.h>

#include "core/import/caffe2/caffe2_import.h"
#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_caffe2(std::string_view bytes) {
  namespace protobuf = google::protobuf;
  protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                        static_cast<int>(bytes.size()));
  std::array<std::string, 2> nets;
  for (std::string& net : nets) {
    if (stream.ReadTag() == 0 || !protobuf::internal::WireFormatLite::ReadBytes(&stream, &net)) {
      return;
    }
  }
  unless_refused([&] {
    load_and_run(import_caffe2(file_with(nets[0], 0), file_with(nets[1], 1)), bytes.size());
    return true;
  });
}

}  // namespace tare::internal
