#include "tools/formats/npz.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <set>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "tools/formats/npy.h"

namespace tare::internal {
namespace {

constexpr size_t most_members = 10'000;
constexpr size_t longest_name = 1024;

/// A ratio alone would refuse masks and empty caches, which shrink a thousandfold.
uint64_t most_unpacked_bytes(const File& file) { return std::max(gibibyte, 100 * file.size()); }

void expect_intact(bool intact) { TARE_CHECK(intact, "the archive is damaged or cut off"); }

NpzArchive::Member current_member(unzFile archive) {
  unz_file_info64 entry{};
  unz64_file_pos place{};
  std::string name(longest_name, '\0');
  expect_intact(unzGetCurrentFileInfo64(archive, &entry, name.data(), name.size(), nullptr, 0,
                                        nullptr, 0) == UNZ_OK &&
                unzGetFilePos64(archive, &place) == UNZ_OK);
  TARE_CHECK(entry.size_filename <= longest_name, "a name in it has {} bytes, and the limit is {}",
             entry.size_filename, longest_name);
  name.resize(entry.size_filename);
  TARE_CHECK(!name.ends_with("/data.pkl"),
             "this is a pickle from torch.save, which tare never loads; save the tensor with "
             "numpy.save");
  const bool is_encrypted = (entry.flag & 1U) != 0;
  TARE_CHECK(
      !is_encrypted && (entry.compression_method == 0 || entry.compression_method == Z_DEFLATED),
      "{} is encrypted, or not packed as NumPy packs; save it with numpy.savez", name);
  if (name.ends_with(".npy")) {
    name.resize(name.rfind('.'));
  }
  return {name, entry.uncompressed_size, place.pos_in_zip_directory, place.num_of_file};
}

}  // namespace

NpzArchive::NpzArchive(const File& file) : archive_(unzOpen64(file.path().c_str()), unzClose) {
  expect_intact(archive_ != nullptr);
  std::set<std::string> names;
  uint64_t room = most_unpacked_bytes(file);
  int status = unzGoToFirstFile(archive_.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(archive_.get())) {
    TARE_CHECK(members_.size() < most_members,
               "it holds more arrays than the limit of {}; save only the model's inputs",
               most_members);
    const Member& member = members_.emplace_back(current_member(archive_.get()));
    TARE_CHECK(names.insert(member.name).second, "it holds two arrays named '{}'", member.name);
    TARE_CHECK(member.bytes <= room,
               "its {} would unpack to more than the limit of {}; if that is meant, save it "
               "without compression, with numpy.savez",
               format_bytes(file.size()), format_bytes(most_unpacked_bytes(file)));
    room -= member.bytes;
  }
  expect_intact(status == UNZ_END_OF_LIST_OF_FILE);
}

Tensor NpzArchive::read(const Member& member, const TensorFactory& memory) {
  const auto unpack = [&](void* destination, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes;) {
      const auto step = static_cast<unsigned>(std::min(bytes - done, gibibyte));
      const int count =
          unzReadCurrentFile(archive_.get(), static_cast<char*>(destination) + done, step);
      expect_intact(count > 0);
      done += count;
    }
  };
  try {
    const unz64_file_pos place{member.offset, member.index};
    expect_intact(unzGoToFilePos64(archive_.get(), &place) == UNZ_OK &&
                  unzOpenCurrentFile(archive_.get()) == UNZ_OK);
    Tensor tensor = read_npy(unpack, member.bytes, memory);
    expect_intact(unzCloseCurrentFile(archive_.get()) == UNZ_OK);  // It checks the CRC.
    return tensor;
  } catch (...) {
    rethrow_within(fmt::format("array '{}'", member.name));
  }
}

}  // namespace tare::internal
