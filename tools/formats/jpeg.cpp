// JPEG, through libjpeg. Its errors come back as exceptions, thrown through the library's frames.
#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

// clang-format off: each of these needs the one before it, and the first needs <cstdio>.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/tensor/views.h"
#include "tools/formats/picture.h"

namespace tare::internal {
namespace {

[[noreturn]] void on_error(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  fail(ErrorCode::invalid_argument, "cannot read the JPEG: {}", message.data());
}

/// After most warnings libjpeg goes on with made-up pixels. Two of them are harmless.
void on_message(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR) {
    on_error(decoder);
  }
}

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
  const std::string bytes = file.head(file.size());
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors)};
  errors.error_exit = on_error;
  errors.emit_message = on_message;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &decoder, jpeg_destroy_decompress);
  jpeg_mem_src(&decoder, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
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
  return picture;
}

}  // namespace tare::internal
