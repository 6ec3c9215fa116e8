// JPEG, through libjpeg. Its errors come back as exceptions, thrown through the library's frames.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

// clang-format off: each of these needs the one before it, and the first needs <cstdio>.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/tensor/views.h"
#include "tools/formats/picture.h"

namespace tare::internal {
namespace {

/// What the callbacks keep, as the decoder's client data.
struct JpegNotes {
  std::string exif;
  bool has_ended = false;
};

JpegNotes& notes_of(void* client_data) { return *static_cast<JpegNotes*>(client_data); }

[[noreturn]] void on_error(j_common_ptr decoder) {
  TARE_CHECK(!notes_of(decoder->client_data).has_ended, "the JPEG is cut off");
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  fail(ErrorCode::invalid_argument, "cannot read the JPEG: {}", message.data());
}

/// Whether the scans that have begun hold all of the picture.
bool has_last_scan(const jpeg_decompress_struct& decoder) {
  if (decoder.progressive_mode == FALSE) {
    return decoder.input_scan_number > 0 && decoder.comps_in_scan == decoder.num_components;
  }
  const auto is_whole = [](const auto& bits_to_come) {
    return std::ranges::count(bits_to_come, 0) == DCTSIZE2;
  };
  return decoder.coef_bits != nullptr &&
         std::all_of(decoder.coef_bits, decoder.coef_bits + decoder.num_components, is_whole);
}

/// After the other warnings, libjpeg goes on with made-up pixels.
bool is_harmless(int warning, const jpeg_decompress_struct& decoder) {
  switch (warning) {
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:     // The colours are taken for the usual YCbCr or YCCK.
    case JWRN_NOT_SEQUENTIAL:  // It is about fields that only progressive pictures use.
      return true;
    case JWRN_JPEG_EOF:
      // Only the end marker may be missing. Huffman's decoder warns again if it lacks bits, and the
      // arithmetic one does not.
      return has_last_scan(decoder) && decoder.arith_code == FALSE;
    default:
      return false;
  }
}

void on_message(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  notes_of(decoder->client_data).has_ended |= code == JWRN_JPEG_EOF;
  if (level < 0 && !is_harmless(code, *reinterpret_cast<j_decompress_ptr>(decoder))) {
    on_error(decoder);
  }
}

/// Each scan of a progressive picture takes a few bytes to write, and a pass over all of it to
/// read. libjpeg comes to them only as it decodes, so this walks the markers first.
void check_scan_count(std::FILE* stream) {
  constexpr int most_scans = 100;
  constexpr int start_of_image = 0xD8;
  constexpr int start_of_scan = 0xDA;
  int scans = 0;
  for (int previous = 0, byte = 0; byte != EOF; previous = byte) {
    byte = std::getc(stream);
    if (previous != 0xFF || byte == 0xFF) {
      continue;
    }
    if (byte == JPEG_EOI) {
      break;
    }
    if (byte > 1 && (byte < JPEG_RST0 || byte > start_of_image)) {  // Those that have a length.
      TARE_CHECK(byte != start_of_scan || ++scans <= most_scans,
                 "the JPEG has more scans than the limit of {}; save it again", most_scans);
      const int high = std::getc(stream);
      for (int left = high * 256 + std::getc(stream) - 2; left > 0; --left) {
        static_cast<void>(std::getc(stream));
      }
    }
  }
  TARE_CHECK(std::fseek(stream, 0, SEEK_SET) == 0, "cannot read it: {}",
             std::generic_category().message(errno));
}

/// Reads an APP1 segment, and notes the first EXIF. jpeg_save_markers would keep them all, in time
/// that grows with the square of their number.
boolean keep_exif(j_decompress_ptr decoder) {
  const auto next_byte = [&] {
    jpeg_source_mgr& source = *decoder->src;
    if (source.bytes_in_buffer == 0) {
      source.fill_input_buffer(decoder);
    }
    --source.bytes_in_buffer;
    return *source.next_input_byte++;
  };
  const int high = next_byte();
  std::string segment(std::max(high * 256 + next_byte() - 2, 0), '\0');
  std::ranges::generate(segment, [&] { return static_cast<char>(next_byte()); });
  std::string& exif = notes_of(decoder->client_data).exif;
  if (exif.empty() && segment.starts_with(exif_signature)) {
    exif = segment.substr(exif_signature.size());
  }
  return TRUE;
}

struct CloseStream {
  void operator()(std::FILE* stream) const { static_cast<void>(std::fclose(stream)); }
};

/// The inks are stored inverted, as Adobe's programs write them.
void inks_to_rgb(const std::vector<uint8_t>& inks, uint8_t* rgb) {
  for (size_t at = 0; at < inks.size(); at += 4) {
    for (size_t ink = 0; ink < 3; ++ink) {
      *rgb++ = static_cast<uint8_t>((inks[at + ink] * inks[at + 3] + 127) / 255);
    }
  }
}

}  // namespace

Tensor read_jpeg(const File& file, const TensorFactory& memory) {
  const std::unique_ptr<std::FILE, CloseStream> stream(std::fopen(file.path().c_str(), "rbe"));
  TARE_CHECK(stream != nullptr, "cannot open it: {}", std::generic_category().message(errno));
  check_scan_count(stream.get());
  JpegNotes notes;
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors), .client_data = &notes};
  errors.error_exit = on_error;
  errors.emit_message = on_message;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &decoder, jpeg_destroy_decompress);
  jpeg_set_marker_processor(&decoder, JPEG_APP0 + 1, keep_exif);
  jpeg_stdio_src(&decoder, stream.get());
  jpeg_read_header(&decoder, TRUE);
  check_picture_size(decoder.image_height, decoder.image_width);
  const bool has_inks = decoder.num_components == 4;
  decoder.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&decoder);

  const int64_t width = decoder.output_width;
  Tensor picture = memory.make(DataType::uint8, {decoder.output_height, width, 3});
  std::vector<uint8_t> inks(has_inks ? 4 * width : 0);
  while (decoder.output_scanline < decoder.output_height) {
    uint8_t* row = elements<uint8_t>(picture) + decoder.output_scanline * width * 3;
    uint8_t* destination = has_inks ? inks.data() : row;
    jpeg_read_scanlines(&decoder, &destination, 1);
    inks_to_rgb(inks, row);
  }
  return turned_upright(picture, notes.exif, memory);
}

}  // namespace tare::internal
