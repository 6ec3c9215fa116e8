#include "tools/formats/npz.h"

#include <zip.h>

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

NpzArchive::Member member_at(zip_t* archive, uint64_t index) {
  zip_stat_t entry{};
  expect_intact(zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &entry) == 0);
  std::string name = entry.name;
  TARE_CHECK(name.size() <= longest_name, "a name in it has {} bytes, and the limit is {}",
             name.size(), longest_name);
  TARE_CHECK(!name.ends_with("/data.pkl"),
             "this is a pickle from torch.save, which tare never loads; save the tensor with "
             "numpy.save");
  TARE_CHECK(entry.encryption_method == ZIP_EM_NONE &&
                 (entry.comp_method == ZIP_CM_STORE || entry.comp_method == ZIP_CM_DEFLATE),
             "{} is encrypted, or not packed as NumPy packs; save it with numpy.savez", name);
  if (name.ends_with(".npy")) {
    name.resize(name.rfind('.'));
  }
  return {name, entry.size, index};
}

}  // namespace

NpzArchive::NpzArchive(const File& file)
    : archive_(zip_open(file.path().c_str(), ZIP_RDONLY, nullptr), zip_discard) {
  expect_intact(archive_ != nullptr);
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_.get(), 0));
  TARE_CHECK(count <= most_members,
             "it holds more arrays than the limit of {}; save only the model's inputs",
             most_members);
  std::set<std::string> names;
  uint64_t room = most_unpacked_bytes(file);
  for (uint64_t index = 0; index < count; ++index) {
    const Member& member = members_.emplace_back(member_at(archive_.get(), index));
    TARE_CHECK(names.insert(member.name).second, "it holds two arrays named '{}'", member.name);
    TARE_CHECK(member.bytes <= room,
               "its {} would unpack to more than the limit of {}; if that is meant, save it "
               "without compression, with numpy.savez",
               format_bytes(file.size()), format_bytes(most_unpacked_bytes(file)));
    room -= member.bytes;
  }
}

Tensor NpzArchive::read(const Member& member, const TensorFactory& memory) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(
      zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
  const auto unpack = [&](void* destination, uint64_t bytes) {
    // zlib counts in 32 bits.
    for (uint64_t done = 0; done < bytes;) {
      const int64_t count = zip_fread(stream.get(), static_cast<char*>(destination) + done,
                                      std::min(bytes - done, gibibyte));
      expect_intact(count > 0);
      done += count;
    }
  };
  try {
    expect_intact(stream != nullptr);
    Tensor tensor = read_npy(unpack, member.bytes, memory);
    char past_the_end = 0;
    expect_intact(zip_fread(stream.get(), &past_the_end, 1) == 0);  // That read checks the CRC.
    return tensor;
  } catch (...) {
    rethrow_within(fmt::format("array '{}'", member.name));
  }
}

}  // namespace tare::internal
