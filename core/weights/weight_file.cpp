#include "core/weights/weight_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace tare::internal {

WeightFile::WeightFile(const WeightList& list) {
  const uint64_t alignment = traits_of(DeviceKind::cpu).alignment;
  for (const ListedWeight& weight : list.weights) {
    if (weight.may_be_filed && places_.try_emplace(weight.id, Place{size_}).second) {
      size_ = checked_add(size_, round_up(weight.bytes, alignment));
    }
  }
}

void WeightFile::use(std::unique_ptr<const File> file, bool is_filled) {
  file_ = std::move(file);
  for (auto& [id, place] : places_) {
    place.is_filled = is_filled;
  }
}

const File& WeightFile::writable_file() {
  if (!file_) {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "tare-weights-XXXXXX";
    TARE_CHECK(!error, "streamed weights need the folder that TMPDIR names: {}", error.message());
    const int descriptor = mkostemp(path.data(), O_CLOEXEC);
    file_ = std::make_unique<const File>(std::move(path), descriptor);
    unlink(file_->path().c_str());
  }
  return *file_;
}

void WeightFile::write(ValueId id, const Tensor& tensor) {
  if (Place& place = places_.at(id); !place.is_filled) {
    writable_file().write(place.offset, tensor.byte_count(), tensor.data());
    place.is_filled = true;
  }
}

void WeightFile::write(ValueId id, const Constant& constant, const TensorFactory& memory) {
  Place& place = places_.at(id);
  if (place.is_filled) {
    return;
  }
  if (!constant.read) {
    write(id, constant.load(memory));
    return;
  }
  const uint64_t bytes = constant.byte_count();
  Tensor piece =
      memory.make(DataType::uint8, {static_cast<int64_t>(std::min(bytes, filing_piece_bytes))});
  for (uint64_t done = 0; done < bytes; done += filing_piece_bytes) {
    const uint64_t count = std::min(bytes - done, filing_piece_bytes);
    constant.read(done, count, piece.data());
    writable_file().write(place.offset + done, count, piece.data());
  }
  place.is_filled = true;
}

void WeightFile::read(ValueId id, uint64_t offset, uint64_t bytes, void* destination) const {
  file_->read(places_.at(id).offset + offset, bytes, destination);
}

void WeightFile::read(ValueId id, Tensor& destination, ThreadPool& threads) const {
  constexpr uint64_t piece = uint64_t{1} << 17U;
  const uint64_t bytes = destination.byte_count();
  threads.for_each(static_cast<int64_t>(ceil_divide(bytes, piece)), [&](int64_t index,
                                                                        int /*worker*/) {
    const uint64_t offset = index * piece;
    read(id, offset, std::min(piece, bytes - offset), elements<std::byte>(destination) + offset);
  });
}

Tensor WeightFile::map(ValueId id, DataType type, const Shape& shape) const {
  const uint64_t offset = places_.at(id).offset;
  const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  const uint64_t bytes = lead + placeholder(type, shape).byte_count();
  void* pages = mmap(nullptr, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file_->descriptor(),
                     static_cast<off_t>(offset - lead));
  TARE_CHECK(pages != MAP_FAILED, "cannot map {}: {}", file_->path(),
             std::generic_category().message(errno));
  return {type, shape, static_cast<std::byte*>(pages) + lead, {pages, [bytes](void* start) {
                                                                 munmap(start, bytes);
                                                               }}};
}

}  // namespace tare::internal
