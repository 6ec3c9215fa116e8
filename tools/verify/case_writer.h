// Writes a case whole or not at all.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

/// Builds a case beside its place, and moves it there in one step. Until then nothing is touched,
/// and a writer that is dropped leaves nothing behind.
class CaseWriter {
 public:
  /// A reduced case is only a model.onnx and one data set.
  enum class Kind : uint8_t { recorded, reduced };

  /// It is an error if something is there, unless it is an empty folder or, with `replaces`, a case
  /// that holds nothing but the files of that kind of case.
  CaseWriter(const std::filesystem::path& place, Kind kind, bool replaces);
  CaseWriter(const CaseWriter&) = delete;
  CaseWriter& operator=(const CaseWriter&) = delete;
  ~CaseWriter();

  void write(const std::filesystem::path& name, std::string_view bytes) const;
  void copy(const std::filesystem::path& source, const std::filesystem::path& name) const;
  /// Gives the name of its folder.
  std::string add_data_set(std::span<const NamedTensor> inputs,
                           std::span<const NamedTensor> outputs);
  void commit();

 private:
  std::filesystem::path prepare(const std::filesystem::path& name) const;
  /// All that the case at `place_` holds, each folder before what is in it. It is an error if any
  /// of it is not the case's own.
  std::vector<std::filesystem::path> files_to_replace() const;
  /// Afterwards the older case lies at `partial_`.
  void exchange() const;

  Kind kind_;
  std::filesystem::path place_;
  std::filesystem::path partial_;
  bool exchanges_ = false;
  bool is_committed_ = false;
  int data_sets_ = 0;
};

}  // namespace tare::internal
