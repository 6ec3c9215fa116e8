#include "tools/verify/case_writer.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include "core/base/check.h"
#include "core/compare/data_set.h"
#include "core/import/onnx/onnx_export.h"
#include "tools/formats/write_file.h"
#include "tools/verify/cases.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

void expect_success(const std::error_code& error, const fs::path& place) {
  TARE_CHECK(!error, "cannot write {}: {}", place.string(), error.message());
}

}  // namespace

CaseWriter::CaseWriter(const fs::path& place, bool replaces)
    : place_(without_last_slash(fs::weakly_canonical(fs::absolute(place)))),
      partial_(partial_beside(place_)) {
  std::error_code error;
  const bool is_folder = fs::is_directory(place_, error);
  if (fs::exists(place_, error) && !(is_folder && fs::is_empty(place_, error))) {
    TARE_CHECK(is_folder && !numbered_paths(place_, data_set_prefix).empty(),
               "{} exists and is not a case, so it is never replaced; name a new folder",
               place.string());
    TARE_CHECK(replaces, "the case {} exists; name a new folder, or replace it with --force",
               place.string());
    exchanges_ = true;
  }
  fs::create_directories(partial_, error);
  expect_success(error, place_);
}

CaseWriter::~CaseWriter() {
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
}

fs::path CaseWriter::prepare(const fs::path& name) const {
  std::error_code error;
  fs::create_directories((partial_ / name).parent_path(), error);
  expect_success(error, place_ / name);
  TARE_CHECK(!fs::exists(partial_ / name, error), "two files of the case would be called {}",
             name.string());
  return partial_ / name;
}

void CaseWriter::write(const fs::path& name, std::string_view bytes) const {
  write_file(prepare(name), {bytes});
}

void CaseWriter::copy(const fs::path& source, const fs::path& name) const {
  std::error_code error;
  fs::copy_file(source, prepare(name), error);
  expect_success(error ? error : flush_to_disk(partial_ / name), place_ / name);
}

std::string CaseWriter::add_data_set(std::span<const NamedTensor> inputs,
                                     std::span<const NamedTensor> outputs) {
  const fs::path folder = fmt::format("{}{}", data_set_prefix, data_sets_++);
  for (const auto& [role, tensors] : {std::pair("input", inputs), {"output", outputs}}) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      write(folder / fmt::format("{}_{}.pb", role, index), export_onnx_tensor(tensors[index]));
    }
  }
  return folder;
}

// A plain rename replaces nothing but an empty folder. After an exchange the old case lies at the
// partial one's place, and goes with the writer.
void CaseWriter::commit() {
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, place_.c_str(),
                exchanges_ ? RENAME_EXCHANGE : 0) == 0) {
    return;
  }
  std::error_code error(errno, std::generic_category());
  if (exchanges_ && errno == EINVAL) {
    // NFS cannot exchange.
    const fs::path older = partial_.string() + ".old";
    fs::rename(place_, older, error);
    expect_success(error, place_);
    fs::rename(partial_, place_, error);
    std::error_code ignored;
    fs::rename(older, error ? place_ : partial_, ignored);
  }
  expect_success(error, place_);
}

}  // namespace tare::internal
