// What PNG and JPEG share: the limits on size, and EXIF's orientation.
#include "tools/formats/picture.h"

#include <libexif/exif-data.h>

#include <memory>

#include "tools/formats/gather.h"

namespace tare::internal {
namespace {

/// From 1 to 8. Viewers show a picture as it is stored if its EXIF is damaged, and so does this.
int orientation_in(std::string_view exif) {
  const std::string block = std::string(exif_signature).append(exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()),
                              static_cast<unsigned>(block.size())),
      exif_data_unref);
  if (!data) {
    throw std::bad_alloc();
  }
  // The second directory describes the thumbnail.
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace

void check_picture_size(int64_t height, int64_t width) {
  constexpr int64_t longest_side = 1'000'000;
  constexpr int64_t most_pixels = int64_t{1} << 28U;
  TARE_CHECK(height <= longest_side && width <= longest_side && height * width <= most_pixels,
             "a picture of {}x{} is past the limit of {} pixels, or {} on a side; scale it down or "
             "cut it into tiles",
             height, width, most_pixels, longest_side);
}

Tensor turned_upright(const Tensor& picture, std::string_view exif, const TensorFactory& memory) {
  const int orientation = exif.empty() ? 1 : orientation_in(exif);
  if (orientation == 1) {
    return picture;
  }
  Shape shape = picture.shape();
  Region region = Region::whole(picture);
  if (orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(region.strides[0], region.strides[1]);
  }
  const auto flip = [&](int axis) {
    region.offset += (shape[axis] - 1) * region.strides[axis];
    region.strides[axis] = -region.strides[axis];
  };
  // Within each four: as it is, mirrored, turned halfway, and upside down.
  const int variant = (orientation - 1) % 4;
  if (variant == 1 || variant == 2) {
    flip(1);
  }
  if (variant >= 2) {
    flip(0);
  }
  return gather(picture, region, shape, memory);
}

}  // namespace tare::internal
