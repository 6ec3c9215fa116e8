#include "core/import/wire_reader.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <limits>

#include "core/base/check.h"

namespace tare::internal {

int WireReader::Source::Read(void* buffer, int size) {
  const uint64_t offset = left_.offset;
  const int count = Skip(size);
  file_.read(offset, count, buffer);
  return count;
}

int WireReader::Source::Skip(int count) {
  const uint64_t skipped = std::min<uint64_t>(count, left_.bytes);
  left_ = {left_.offset + skipped, left_.bytes - skipped};
  return static_cast<int>(skipped);
}

WireReader::WireReader(const File& file, FileRange range)
    : range_(range), source_(file, range), adaptor_(&source_), stream_(&adaptor_) {
  TARE_CHECK_MODEL(range.bytes < std::numeric_limits<int>::max(),
                   "a Protobuf file must be under 2 GiB; save the weights as external data");
  static_cast<void>(stream_.PushLimit(static_cast<int>(range.bytes)));
}

uint32_t WireReader::next_tag() {
  if (stream_.BytesUntilLimit() == 0) {
    return 0;
  }
  const uint32_t tag = stream_.ReadTag();
  expect(tag != 0);
  return tag;
}

int WireReader::read_length() {
  int length = 0;
  expect(stream_.ReadVarintSizeAsInt(&length) && length <= stream_.BytesUntilLimit());
  return length;
}

void WireReader::skip_field(uint32_t tag) {
  expect(google::protobuf::internal::WireFormatLite::SkipField(&stream_, tag));
}

void WireReader::expect(bool sound) const {
  TARE_CHECK_MODEL(sound,
                   "expected a Protobuf message, as ONNX and Caffe2 write them, but the bytes near "
                   "offset {} do not fit it: "
                   "the file is of another kind, damaged or cut off",
                   position());
}

}  // namespace tare::internal
