// The command line, as parsed. Each command reads the parts that it has flags for.
#pragma once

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
  int threads = 0;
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
  std::string svg;
};

}  // namespace tare::internal
