// Tells a detector's outputs by their names and shapes, and pairs the rows of two sets of them.
#pragma once

#include <array>

#include "tare/compare.h"

namespace tare::internal {

/// Completes `given`. Empty if it names no boxes and the outputs do not look like a detector's:
/// that takes boxes and scores, and labels too unless the boxes' name says what they are. Or it
/// takes one table, every row of which has two corners in order, a score from 0 to 1 and a whole
/// label.
std::optional<DetectionOutputs> recognise_detections(const TensorMap& outputs,
                                                     const DetectionOutputs& given);

inline bool is_one_table(const DetectionOutputs& names) { return names.boxes == names.scores; }

/// One side's rows.
class DetectionTable {
 public:
  /// Empty if the outputs are not there, or their shapes do not go together.
  static std::optional<DetectionTable> read(const TensorMap& outputs,
                                            const DetectionOutputs& names);

  /// 0, or 1 after a batch of one.
  int axis() const { return boxes_.shape().rank() - 2; }
  int64_t size() const { return boxes_.shape()[axis()]; }
  /// Whether the tensor has a row for each detection.
  bool is_aligned_with(const Tensor& tensor) const;

  std::array<double, 4> box(int64_t row) const;
  /// 0 where there is no such output.
  double score(int64_t row) const;
  double label(int64_t row) const;
  /// float32 [height, width], or absent. With a mask for each class, the label says which.
  Tensor mask(int64_t row) const;
  /// As in "label 3, score 0.98, box [1, 2, 30, 40]".
  std::string describe_row(int64_t row) const;

 private:
  Tensor boxes_;
  Tensor scores_;
  Tensor labels_;
  Tensor masks_;
};

/// One to one, the closest first. Empty if so many rows are out of place that it would take too
/// long.
std::optional<DetectionComparison> match_detections(const DetectionTable& actual,
                                                    const DetectionTable& expected,
                                                    const CompareOptions& options);

}  // namespace tare::internal
