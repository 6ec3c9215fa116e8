// Walks the fields of a Protobuf message in a file, without reading those that it skips.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdint>

#include "core/base/file.h"

namespace tare::internal {

struct FileRange {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

class WireReader {
 public:
  /// The message must be under 2 GiB, as Protobuf demands.
  WireReader(const File& file, FileRange range);

  google::protobuf::io::CodedInputStream& stream() { return stream_; }
  /// From the start of the file.
  uint64_t position() const { return range_.offset + stream_.CurrentPosition(); }

  /// The next field's tag, or 0 at the end of the current message.
  uint32_t next_tag();
  /// The length of a length-delimited field, checked against what is left of the message.
  int read_length();
  void skip_field(uint32_t tag);

  /// Throws the error for a damaged file, unless `sound`.
  void expect(bool sound) const;

 private:
  class Source : public google::protobuf::io::CopyingInputStream {
   public:
    Source(const File& file, FileRange range) : file_(file), left_(range) {}
    int Read(void* buffer, int size) override;
    int Skip(int count) override;

   private:
    const File& file_;
    FileRange left_;
  };

  FileRange range_;
  Source source_;
  google::protobuf::io::CopyingInputStreamAdaptor adaptor_;
  google::protobuf::io::CodedInputStream stream_;
};

}  // namespace tare::internal
