#include "core/weights/weight_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/device_kinds.h"
#include "core/base/join.h"
#include "core/op/engine.h"
#include "core/weights/content_hash.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// All that decides the bytes of the weights, but for the code that packs them. A format names
/// what it takes from the processor.
std::string description_of(const Model& model, const WeightList& list, Device device,
                           ThreadPool& threads) {
  std::string text(kind_name(device.kind));
  for (const OpenFile& open : model.files) {
    const std::shared_ptr<const File> file = open();
    text += fmt::format("\n{:x}", hash_of(*file, 0, file->size(), threads));
  }
  for_each_node(model.graph, [&](const Node& node) {
    text +=
        fmt::format("\n{} {} {} {} {}", node.name, node.op, node.engine ? node.engine->name : "",
                    name_of(node.precision), join(node.absorbed));
  });
  for (const ListedWeight& weight : list.weights) {
    text += fmt::format("\n{} {} {}", weight.id, weight.bytes, weight.format);
  }
  return text;
}

/// The version number is not enough, since a packing may change between two builds that share one.
std::string describe_build(Device device, ThreadPool& threads) {
  std::string text;
  for (const fs::path& library : libraries_for(device.kind)) {
    const File file(library);
    text += fmt::format(" {:016x}", hash_of(file, 0, file.size(), threads));
  }
  return text;
}

fs::path partial_of(const fs::path& path) { return path.string() + ".partial"; }

}  // namespace

WeightCache::WeightCache(const fs::path& folder, const Model& model, const WeightList& list,
                         Device device, WeightFile& file, ThreadPool& threads)
    : file_(file), threads_(threads) {
  const std::string description = description_of(model, list, device, threads);
  path_ =
      folder / fmt::format("{:016x}.tare-weights", hash_of(description.data(), description.size()));
  key_ = fmt::format("tare weights {}\nbuild{}\n", path_.stem().string(),
                     describe_build(device, threads));
  if (try_to_open()) {
    return;
  }
  std::error_code error;
  fs::create_directories(folder, error);
  TARE_CHECK(!error, "cannot keep weights in {}: {}", folder.string(), error.message());
  const auto lock = std::make_shared<const File>(
      folder, open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (flock(lock->descriptor(), LOCK_EX) != 0 && errno == EINTR) {
  }
  const fs::path partial = partial_of(path_);
  // A forked child has the descriptor too, so to close it would not be enough.
  filling_ = {nullptr, [lock, partial](void* /*nothing*/) {
                unlink(partial.c_str());
                flock(lock->descriptor(), LOCK_UN);
              }};
  if (try_to_open()) {
    filling_ = nullptr;
    return;
  }
  unlink(partial.c_str());
  file.use(std::make_unique<const File>(
               partial, open(partial.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
           false);
}

std::string WeightCache::header_for(const File& file) const {
  std::string header = fmt::format("{}content {:016x}\n", key_,
                                   hash_of(file, WeightFile::header_bytes, file_.size(), threads_));
  header.resize(WeightFile::header_bytes);
  return header;
}

bool WeightCache::try_to_open() {
  try {
    auto file = std::make_unique<const File>(path_);
    const std::string header = file->head(WeightFile::header_bytes);
    if (file->size() != file_.size() || !header.starts_with(key_) || header != header_for(*file)) {
      return false;
    }
    file_.use(std::move(file), true);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// It needs no flush, since a file that a crash has torn fails its hash.
void WeightCache::commit() {
  if (filling_.use_count() == 0) {
    return;
  }
  const File& file = file_.file();
  std::error_code error;
  fs::resize_file(file.path(), file_.size(), error);
  if (!error) {
    file.write(0, WeightFile::header_bytes, header_for(file).data());
    fs::rename(file.path(), path_, error);
  }
  TARE_CHECK(!error, "cannot write {}: {}", path_.string(), error.message());
}

}  // namespace tare::internal
