// PNG, through libpng. Its errors come back as exceptions, thrown through the library's frames.
#include <png.h>

#include <string>

#include "core/tensor/views.h"
#include "tools/formats/picture.h"

namespace tare::internal {
namespace {

class PngReader {
 public:
  explicit PngReader(const File& file) : file_(file) {
    TARE_CHECK_AS(internal, info_ != nullptr, "libpng cannot start");
    png_set_read_fn(png_, this, [](png_structp png, png_bytep destination, size_t bytes) {
      auto* reader = static_cast<PngReader*>(png_get_io_ptr(png));
      TARE_CHECK(bytes <= reader->file_.size() - reader->offset_, "the PNG is cut off");
      reader->file_.read(reader->offset_, bytes, destination);
      reader->offset_ += bytes;
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Tensor read(const TensorFactory& memory) {
    // Text and profiles are compressed too, and a small file can hold gigabytes of them.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    // Our own check has the better message.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png_, info_);
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    check_picture_size(height, width);

    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    Tensor picture = memory.make(DataType::uint8, {height, width, 3});
    for (int64_t row = 0; row < passes * height; ++row) {
      png_read_row(png_, elements<uint8_t>(picture) + row % height * width * 3, nullptr);
    }
    read_trailer();
    png_uint_32 exif_bytes = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_bytes, &exif);
    return turned_upright(picture, {reinterpret_cast<const char*>(exif), exif_bytes}, memory);
  }

 private:
  /// Some programs put the EXIF after the pixels.
  void read_trailer() {
    try {
      png_read_end(png_, info_);
    } catch (const Error&) {
      return;  // The pixels are whole and have passed their checksums, so viewers show them.
    }
  }

  [[noreturn]] static void on_error(png_structp /*png*/, png_const_charp message) {
    fail(ErrorCode::invalid_argument, "the PNG is damaged: {}", message);
  }
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  const File& file_;
  uint64_t offset_ = 0;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Tensor read_png(const File& file, const TensorFactory& memory) {
  return PngReader(file).read(memory);
}

std::string encode_png(const Tensor& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.shape()[1]),
                  .height = static_cast<png_uint_32>(picture.shape()[0]),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  TARE_CHECK(
      png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.data(), 0, nullptr) != 0,
      "cannot encode a PNG: {}", image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace tare::internal
