#include "core/compare/detections.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/base/function_ref.h"
#include "core/tensor/axes.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_whole(const Tensor& tensor) {
  for (int64_t index = 0; index < tensor.element_count(); ++index) {
    if (const auto value = element_as<double>(tensor, index); value != std::floor(value)) {
      return false;
    }
  }
  return true;
}

/// 0 unless it is a matrix of floats, or a batch of one.
int64_t column_count(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  return is_float(tensor.type()) && (shape.rank() == 2 || (shape.rank() == 3 && shape[0] == 1))
             ? shape[shape.rank() - 1]
             : 0;
}

bool is_boxes(const Tensor& tensor) { return column_count(tensor) == 4; }

constexpr int64_t score_column = 4;
constexpr int64_t label_column = 5;

bool may_be_a_table(const Tensor& tensor) { return column_count(tensor) > label_column; }

/// Some of a table's columns, as float64.
Tensor columns_of(const Tensor& table, int64_t first, int64_t count) {
  Shape shape = table.shape();
  shape[shape.rank() - 1] = count;
  Tensor columns(DataType::float64, shape);
  for (int64_t index = 0; index < columns.element_count(); ++index) {
    elements<double>(columns)[index] =
        element_as<double>(table, index / count * column_count(table) + first + index % count);
  }
  return columns;
}

bool is_a_table_of_detections(const Tensor& tensor) {
  bool has_a_fraction = false;
  for (int64_t start = 0; may_be_a_table(tensor) && start < tensor.element_count();
       start += column_count(tensor)) {
    const auto at = [&](int64_t column) { return element_as<double>(tensor, start + column); };
    const bool fits = at(2) >= at(0) && at(3) >= at(1) && at(score_column) >= 0 &&
                      at(score_column) <= 1 && at(label_column) >= 0 &&
                      at(label_column) == std::floor(at(label_column));
    if (!fits) {
      return false;
    }
    has_a_fraction |= at(score_column) != std::floor(at(score_column));
  }
  return has_a_fraction;
}

bool has_rows_of(const Tensor& boxes, const Tensor& tensor) {
  const int axes = boxes.shape().rank() - 1;
  return tensor.shape().rank() >= axes &&
         sub_shape(tensor.shape(), 0, axes) == sub_shape(boxes.shape(), 0, axes);
}

bool is_column_of(const Tensor& boxes, const Tensor& tensor) {
  return has_rows_of(boxes, tensor) &&
         count_between(tensor.shape(), boxes.shape().rank() - 1, tensor.shape().rank()) == 1;
}

bool mentions(std::string name, Words words) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

class Recogniser {
 public:
  Recogniser(const TensorMap& outputs, DetectionOutputs given)
      : outputs_(outputs), found_(std::move(given)) {}

  std::optional<DetectionOutputs> run() && {
    const bool is_forced = !found_.boxes.empty();
    by_name(found_.boxes, {"box", "roi", "proposal"}, is_boxes);
    const bool boxes_say_so = !found_.boxes.empty();
    by_shape(found_.boxes, is_boxes);
    if (found_.boxes.empty()) {
      return std::nullopt;
    }
    const Tensor& boxes = outputs_.at(found_.boxes);
    const auto is_column = [&](const Tensor& tensor) { return is_column_of(boxes, tensor); };
    const auto is_scores = [&](const Tensor& tensor) {
      return is_column(tensor) && is_float(tensor.type());
    };
    const auto is_masks = [&](const Tensor& tensor) {
      const int more_axes = tensor.shape().rank() - boxes.shape().rank();
      return has_rows_of(boxes, tensor) && (more_axes == 1 || more_axes == 2);
    };
    by_name(found_.scores, {"score", "conf", "prob"}, is_scores);
    by_name(found_.labels, {"label", "class", "categor"}, is_column);
    by_name(found_.masks, {"mask"}, is_masks);
    by_shape(found_.scores, is_scores);
    // Caffe2's labels are floats too.
    by_shape(found_.scores,
             [&](const Tensor& tensor) { return is_scores(tensor) && !is_whole(tensor); });
    by_shape(found_.labels,
             [&](const Tensor& tensor) { return is_column(tensor) && is_whole(tensor); });
    by_shape(found_.masks, [&](const Tensor& tensor) {
      return is_masks(tensor) && tensor.shape().rank() == boxes.shape().rank() + 2;
    });
    const bool is_plausible = !found_.scores.empty() && (boxes_say_so || !found_.labels.empty());
    return is_forced || is_plausible ? std::optional(found_) : std::nullopt;
  }

 private:
  /// Fills an empty `role` if exactly one of the outputs that are left fits it.
  void fill(std::string& role, FunctionRef<bool(const std::string&, const Tensor&)> fits) {
    std::vector<std::string> candidates;
    for (const auto& [name, tensor] : outputs_) {
      const bool is_taken = name == found_.boxes || name == found_.scores ||
                            name == found_.labels || name == found_.masks;
      if (role.empty() && !is_taken && fits(name, tensor)) {
        candidates.push_back(name);
      }
    }
    role = candidates.size() == 1 ? candidates.front() : role;
  }

  void by_name(std::string& role, Words words, const auto& fits) {
    fill(role, [&](const std::string& name, const Tensor& tensor) {
      return mentions(name, words) && fits(tensor);
    });
  }
  void by_shape(std::string& role, const auto& fits) {
    fill(role, [&](const std::string& /*name*/, const Tensor& tensor) { return fits(tensor); });
  }

  const TensorMap& outputs_;
  DetectionOutputs found_;
};

/// How far apart two boxes' corners are, as a share of their coordinates.
double distance(const std::array<double, 4>& a, const std::array<double, 4>& b) {
  double apart = 0;
  double size = 1e-30;
  for (size_t side = 0; side < a.size(); ++side) {
    apart += std::abs(a[side] - b[side]);
    size += std::abs(b[side]);
  }
  return apart / size;
}

double overlap(const std::array<double, 4>& a, const std::array<double, 4>& b) {
  const auto area = [](const std::array<double, 4>& box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  const double width = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const double height = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  return width > 0 && height > 0 ? width * height / (area(a) + area(b) - width * height) : 0;
}

struct Row {
  int64_t index;
  double label;
  double score;
  std::array<double, 4> box;
};

std::vector<Row> rows_of(const DetectionTable& table) {
  std::vector<Row> rows(table.size());
  for (int64_t index = 0; index < table.size(); ++index) {
    rows[index] = {index, table.label(index), table.score(index), table.box(index)};
  }
  return rows;
}

/// Empty if the two cannot be a pair. A box with no area overlaps nothing, so being close counts
/// too.
std::optional<double> cost_of(const Row& actual, const Row& expected, double least_overlap) {
  const double apart = distance(actual.box, expected.box);
  if (actual.label != expected.label ||
      !(apart < 1e-3 || overlap(actual.box, expected.box) >= least_overlap)) {
    return std::nullopt;
  }
  return apart + std::fmin(std::abs(actual.score - expected.score), 1);
}

}  // namespace

std::optional<DetectionOutputs> recognise_detections(const TensorMap& outputs,
                                                     const DetectionOutputs& given) {
  const auto as_table = [&](const std::string& name) {
    return DetectionOutputs{name, name, name, given.masks};
  };
  const bool names_a_table = !given.boxes.empty() && may_be_a_table(outputs.at(given.boxes));
  TARE_CHECK(given.boxes.empty() || names_a_table || is_boxes(outputs.at(given.boxes)),
             "the output '{}' is {}, but boxes are floats of shape [n, 4] or [1, n, 4], or a table "
             "with six columns or more",
             given.boxes, describe(outputs.at(given.boxes)));
  std::optional<DetectionOutputs> found =
      names_a_table ? as_table(given.boxes) : Recogniser(outputs, given).run();
  for (const auto& [name, tensor] : outputs) {
    found = !found && is_a_table_of_detections(tensor) ? as_table(name) : found;
  }
  TARE_CHECK(!found || DetectionTable::read(outputs, *found),
             "the scores, labels and masks must have a row for each of the boxes in '{}'",
             found->boxes);
  return found;
}

std::optional<DetectionTable> DetectionTable::read(const TensorMap& outputs,
                                                   const DetectionOutputs& names) {
  const auto find = [&](const std::string& name) {
    return outputs.contains(name) ? outputs.at(name) : Tensor();
  };
  DetectionTable table;
  table.boxes_ = find(names.boxes);
  table.scores_ = find(names.scores);
  table.labels_ = find(names.labels);
  table.masks_ = find(names.masks);
  if (const Tensor whole = table.boxes_; is_one_table(names) && may_be_a_table(whole)) {
    table.boxes_ = columns_of(whole, 0, 4);
    table.scores_ = columns_of(whole, score_column, 1);
    table.labels_ = columns_of(whole, label_column, 1);
  }
  const bool fits = is_boxes(table.boxes_) &&
                    (names.scores.empty() || is_column_of(table.boxes_, table.scores_)) &&
                    (names.labels.empty() || is_column_of(table.boxes_, table.labels_)) &&
                    (names.masks.empty() || has_rows_of(table.boxes_, table.masks_));
  return fits ? std::optional(table) : std::nullopt;
}

bool DetectionTable::is_aligned_with(const Tensor& tensor) const {
  return has_rows_of(boxes_, tensor);
}

std::array<double, 4> DetectionTable::box(int64_t row) const {
  std::array<double, 4> corners{};
  for (int64_t side = 0; side < 4; ++side) {
    corners[side] = element_as<double>(boxes_, 4 * row + side);
  }
  return corners;
}

double DetectionTable::score(int64_t row) const {
  return is_present(scores_) ? element_as<double>(scores_, row) : 0;
}

double DetectionTable::label(int64_t row) const {
  return is_present(labels_) ? element_as<double>(labels_, row) : 0;
}

Tensor DetectionTable::mask(int64_t row) const {
  const Shape& shape = masks_.shape();
  if (masks_.type() != DataType::float32 || shape.rank() < axis() + 3 ||
      masks_.element_count() == 0) {
    return {};
  }
  const Shape size = sub_shape(shape, shape.rank() - 2, shape.rank());
  const int64_t planes = count_between(shape, axis() + 1, shape.rank() - 2);
  const int64_t plane = std::clamp<int64_t>(convert<int64_t>(label(row)), 0, planes - 1);
  return view_as(masks_, size, Layout::row_major, (row * planes + plane) * size.element_count());
}

std::string DetectionTable::describe_row(int64_t row) const {
  const auto [left, top, right, bottom] = box(row);
  return fmt::format("{}{}box [{:.5g}, {:.5g}, {:.5g}, {:.5g}]",
                     is_present(labels_) ? fmt::format("label {:g}, ", label(row)) : "",
                     is_present(scores_) ? fmt::format("score {:.4f}, ", score(row)) : "", left,
                     top, right, bottom);
}

std::optional<DetectionComparison> match_detections(const DetectionTable& actual,
                                                    const DetectionTable& expected,
                                                    const CompareOptions& options) {
  constexpr size_t most_comparisons = size_t{1} << 26U;
  constexpr double negligible_cost = 1e-5;
  DetectionComparison result;
  std::vector<Row> ours = rows_of(actual);
  std::vector<Row> theirs = rows_of(expected);
  std::vector<bool> is_ours_paired(ours.size());
  std::vector<bool> is_theirs_paired(theirs.size());
  const auto join = [&](int64_t expected_row, int64_t actual_row) {
    if (!is_theirs_paired[expected_row] && !is_ours_paired[actual_row]) {
      is_theirs_paired[expected_row] = is_ours_paired[actual_row] = true;
      result.pairs.emplace_back(expected_row, actual_row);
    }
  };
  const auto drop_paired = [&] {
    std::erase_if(ours, [&](const Row& row) { return is_ours_paired[row.index]; });
    std::erase_if(theirs, [&](const Row& row) { return is_theirs_paired[row.index]; });
  };

  // Most rows are where they belong.
  for (int64_t row = 0; row < std::min(actual.size(), expected.size()); ++row) {
    if (cost_of(ours[row], theirs[row], options.least_overlap).value_or(1) < negligible_cost) {
      join(row, row);
    }
  }
  drop_paired();
  if (ours.size() * theirs.size() > most_comparisons) {
    return std::nullopt;
  }
  std::vector<std::tuple<double, int64_t, int64_t>> candidates;
  for (const Row& their : theirs) {
    for (const Row& our : ours) {
      if (const std::optional<double> cost = cost_of(our, their, options.least_overlap)) {
        candidates.emplace_back(*cost, their.index, our.index);
      }
    }
  }
  std::ranges::sort(candidates);
  for (const auto& [cost, expected_row, actual_row] : candidates) {
    join(expected_row, actual_row);
  }
  drop_paired();
  std::ranges::sort(result.pairs);

  const auto list_unforgiven = [&](const std::vector<Row>& rows, std::vector<int64_t>& list) {
    for (const Row& row : rows) {
      if (options.score_threshold &&
          std::abs(row.score - *options.score_threshold) <= options.score_margin &&
          std::isfinite(distance(row.box, row.box) + row.label)) {
        ++result.forgiven_count;
      } else {
        list.push_back(row.index);
      }
    }
  };
  list_unforgiven(theirs, result.missing);
  list_unforgiven(ours, result.extra);
  return result;
}

}  // namespace tare::internal
