#include "tools/verify/case_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>

#include "core/base/check.h"
#include "core/base/join.h"
#include "core/compare/data_set.h"
#include "core/import/import.h"
#include "core/import/onnx/onnx_export.h"
#include "tools/formats/write_file.h"
#include "tools/verify/cases.h"
#include "tools/verify/settings.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

void expect_success(const std::error_code& error, const fs::path& place) {
  TARE_CHECK(!error, "cannot write {}: {}", place.string(), error.message());
}

/// With the folders that they lie in.
std::set<fs::path> names_of_model(const fs::path& folder) {
  std::set<fs::path> names;
  try {
    const fs::path onnx = folder / "model.onnx";
    for (const ModelFile& file : files_of_model(fs::exists(onnx) ? onnx : folder)) {
      for (fs::path name = file.name; name.has_filename(); name = name.parent_path()) {
        names.insert(name);
      }
    }
  } catch (const Error&) {
    return {};  // A model that cannot be read does not say which files are its own.
  }
  return names;
}

/// What a writer of that kind could have made, relative to `folder`.
std::set<fs::path> own_names(const fs::path& folder, CaseWriter::Kind kind) {
  std::set<fs::path> names{"model.onnx"};
  std::vector<fs::path> data_sets = numbered_paths(folder, data_set_prefix);
  if (kind == CaseWriter::Kind::recorded) {
    names.merge(names_of_model(folder));
    names.insert(settings_name);
  } else {
    const fs::path only = fmt::format("{}0", data_set_prefix);
    std::erase_if(data_sets, [&](const fs::path& data_set) { return data_set.filename() != only; });
  }
  for (const fs::path& data_set : data_sets) {
    if (fs::is_directory(data_set)) {
      names.insert(data_set.filename());
      for (const char* prefix : {"input_", "output_"}) {
        for (const fs::path& file : numbered_paths(data_set, prefix, ".pb")) {
          names.insert(data_set.filename() / file.filename());
        }
      }
    }
  }
  return names;
}

std::string list_some(std::vector<std::string> names) {
  constexpr size_t most_shown = 10;
  std::ranges::sort(names);
  if (const size_t count = names.size(); count > most_shown) {
    names.resize(most_shown);
    names.push_back(fmt::format("and {} more", count - most_shown));
  }
  return join(names);
}

}  // namespace

CaseWriter::CaseWriter(const fs::path& place, Kind kind, bool replaces)
    : kind_(kind),
      place_(without_last_slash(fs::weakly_canonical(fs::absolute(place)))),
      partial_(partial_beside(place_)) {
  std::error_code error;
  const bool is_folder = fs::is_directory(place_, error);
  if (fs::exists(place_, error) && !(is_folder && fs::is_empty(place_, error))) {
    TARE_CHECK(is_folder && !numbered_paths(place_, data_set_prefix).empty(),
               "{} exists and is not a case, so it is never replaced; name a new folder",
               place.string());
    TARE_CHECK(replaces, "the case {} exists; name a new folder, or replace it with --force",
               place.string());
    files_to_replace();  // Refuses before the work is done.
    exchanges_ = true;
  }
  fs::create_directories(partial_, error);
  expect_success(error, place_);
}

CaseWriter::~CaseWriter() {
  if (!is_committed_) {
    std::error_code ignored;
    fs::remove_all(partial_, ignored);
  }
}

std::vector<fs::path> CaseWriter::files_to_replace() const {
  std::vector<fs::path> files;
  std::vector<std::string> others;
  try {
    const std::set<fs::path> own = own_names(place_, kind_);
    for (fs::recursive_directory_iterator entry(place_); entry != end(entry); ++entry) {
      const fs::path name = entry->path().lexically_relative(place_);
      const fs::file_status status = entry->symlink_status();
      if (own.contains(name) && (fs::is_regular_file(status) || fs::is_directory(status))) {
        files.push_back(name);
      } else {
        others.push_back(name.string() + (fs::is_symlink(status) ? " (a link)" : ""));
        entry.disable_recursion_pending();
      }
    }
  } catch (const fs::filesystem_error& error) {
    expect_success(error.code(), place_);
  }
  TARE_CHECK(others.empty(),
             "{} is not replaced, since it holds files that this command does not write: {}; move "
             "them, or name a new folder",
             place_.string(), list_some(others));
  return files;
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

void CaseWriter::exchange() const {
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, place_.c_str(), RENAME_EXCHANGE) == 0) {
    return;
  }
  std::error_code error(errno, std::generic_category());
  if (errno == EINVAL) {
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

void CaseWriter::commit() {
  std::error_code error;
  if (!exchanges_) {
    fs::rename(partial_, place_, error);  // It replaces nothing but an empty folder.
    expect_success(error, place_);
    is_committed_ = true;
    return;
  }
  // A run takes long enough for a file to have been added meanwhile.
  std::vector<fs::path> older = files_to_replace();
  exchange();
  is_committed_ = true;
  std::ranges::reverse(older);
  for (const fs::path& name : older) {
    fs::remove(partial_ / name, error);
  }
  fs::remove(partial_, error);
}

}  // namespace tare::internal
