// The functions that an ONNX model defines for itself, which the importer inlines.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "onnx.pb.h"

namespace tare::internal {

/// ONNX's own domain has two spellings.
inline std::string domain_of(const std::string& written) {
  return written == "ai.onnx" ? "" : written;
}

class OnnxFunctions {
 public:
  /// Refuses functions that call themselves, and a model that inlining would make too large or too
  /// deep, before any of that is done. `model` must outlive the result.
  explicit OnnxFunctions(const tare_onnx::Model& model);

  /// Null if the node is no call.
  const tare_onnx::Function* called_by(const tare_onnx::Node& node) const;

 private:
  using Nodes = google::protobuf::RepeatedPtrField<tare_onnx::Node>;
  using Arguments = google::protobuf::RepeatedPtrField<tare_onnx::Attribute>;

  /// What nodes come to once they are inlined.
  struct Extent {
    int64_t nodes = 0;
    int depth = 0;
    /// Of nodes and values. Each gets its caller's in front.
    int64_t names = 0;
    /// Attributes that are a copy of one of the caller's.
    int64_t references = 0;
    /// As the file would store them, and without those attributes.
    int64_t copied_bytes = 0;
  };

  void note_arguments(const Arguments& arguments);
  Extent measure(const Nodes& nodes, int depth);
  Extent measure(const tare_onnx::Function& function, int depth);

  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, const tare_onnx::Function*> by_name_;
  /// Empty while the function is being measured.
  std::map<const tare_onnx::Function*, std::optional<Extent>> extents_;
  int64_t largest_argument_ = 0;
};

}  // namespace tare::internal
