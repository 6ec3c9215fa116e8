// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file.h"
#include "core/tensor/tensor_factory.h"

struct zip;

namespace tare::internal {

inline constexpr std::string_view zip_signature = "PK\3\4";

class NpzArchive {
 public:
  struct Member {
    /// Without ".npy".
    std::string name;
    uint64_t bytes = 0;
    /// Of its entry in the archive's directory.
    uint64_t index = 0;
  };

  /// Reads the directory alone, and refuses an archive that is past the limits.
  explicit NpzArchive(const File& file);

  const std::vector<Member>& members() const { return members_; }
  Tensor read(const Member& member, const TensorFactory& memory);

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Member> members_;
};

}  // namespace tare::internal
