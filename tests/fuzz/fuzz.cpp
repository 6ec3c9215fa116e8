#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>

namespace tare::internal {
namespace {

class SmallHeap final : public Allocator {
 public:
  void* allocate(const AllocationRequest& request) override {
    return request.bytes <= 16 * mebibyte
               ? operator new(request.bytes, std::align_val_t{request.alignment})
               : nullptr;
  }
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    operator delete(pointer, std::align_val_t{request.alignment});
  }
  AllocatorTraits traits() const override { return {.per_tensor = true}; }
};

/// One file in a folder of its own, so that an input that names other files can reach none.
class ScratchFile {
 public:
  ScratchFile() {
    require(mkdtemp(folder_.data()) != nullptr, "a folder can be made");
    descriptor_ = open(path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    close(descriptor_);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path() const { return folder_ + "/input"; }
  void fill(std::string_view bytes) const {
    require(pwrite(descriptor_, bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
                ftruncate(descriptor_, std::ssize(bytes)) == 0,
            "the input can be stored");
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "tare-fuzz-XXXXXX";
  int descriptor_ = -1;
};

}  // namespace

std::shared_ptr<Allocator> small_heap() { return std::make_shared<SmallHeap>(); }

void require(bool holds, const char* property) {
  if (!holds) {
    static_cast<void>(std::fprintf(stderr, "it does not hold that %s\n", property));
    std::abort();
  }
}

std::shared_ptr<const File> file_with(std::string_view bytes, size_t slot) {
  static const std::array<ScratchFile, 2> scratch;
  scratch[slot].fill(bytes);
  return std::make_shared<const File>(scratch[slot].path());
}

}  // namespace tare::internal
