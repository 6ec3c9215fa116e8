// Each array of an archive is read or refused, whatever became of the one before it.
#include "tools/formats/npz.h"

#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_npz(std::string_view bytes) {
  auto archive = unless_refused([&] { return NpzArchive(*file_with(bytes)); });
  if (!archive) {
    return;
  }
  for (const NpzArchive::Member& member : archive->members()) {
    const auto array = unless_refused([&] { return archive->read(member, test_memory()); });
    require(!array || array->byte_count() < member.bytes, "an array is within its listed size");
  }
}

}  // namespace tare::internal
