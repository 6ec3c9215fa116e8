// The command line, as parsed. Each command reads the parts that it has flags for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tare::internal {

/// How a picture becomes a tensor.
struct PictureArguments {
  std::string resize;
  std::vector<float> mean;
  std::vector<float> deviation;
  bool bgr = false;
};

/// How answers are compared.
struct CompareArguments {
  /// Each is "X" or "OUTPUT=X".
  std::vector<std::string> rtol;
  std::vector<std::string> atol;
  std::vector<std::string> skipped;
  bool exact_order = false;
  std::string boxes;
  std::string scores;
  std::string labels;
  std::string masks;
  std::optional<double> least_overlap;
  std::optional<double> score_threshold;
  std::optional<double> score_margin;
};

struct Arguments {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  PictureArguments picture;

  std::string device = "cpu";
  std::optional<int> num_gpus;
  std::string tpu;
  std::optional<int> batch_axis;
  bool tf32 = false;
  bool no_graphs = false;
  /// Empty if the flag is not given.
  std::string precision;
  std::vector<std::string> keep_float32;
  bool fit = false;
  std::string weights_cache;
  bool map_weights = false;
  std::optional<uint64_t> seed;
  int threads = 0;
  /// In seconds.
  std::optional<double> timeout;
  std::string memory_limit;
  std::optional<bool> allow_growth;
  std::string allocator;
  std::vector<std::string> plugins;
  std::vector<std::string> engines;
  bool optimize = true;
  bool json = false;

  bool each = false;
  std::string output;
  std::string draw;
  float min_score = 0.5F;

  int runs = 10;
  bool profile = false;
  std::string trace;

  bool max_batch = false;
  bool steps = false;
  std::string svg;

  std::vector<std::string> cases;
  std::string newer_model;
  CompareArguments comparing;
  std::string against;
  bool find_float32 = false;
  bool checks_allocators = false;
  bool check_memory = false;
  /// In percent.
  double memory_slack = 5;
  std::string reduce;
  bool force = false;
  bool verbose = false;
  std::string junit;
  std::string html;
};

}  // namespace tare::internal
