// Loads a model under a memory budget, runs it on a grey picture, and prints what comes out.
//
//   build/bin/run_model models/shapes
#include <tare/session.h>

#include <algorithm>
#include <iostream>

namespace {

void run(const char* path) {
  tare::SessionOptions options;
  options.memory_limit = uint64_t{2} << 30U;
  const tare::Session session(path, options);

  // Where the model leaves a size open, take one picture of 224 by 224.
  const tare::Port& input = session.inputs().at(0);
  tare::Shape shape;
  for (const tare::Dimension& dimension : input.shape.value_or(std::vector<tare::Dimension>())) {
    shape.push_back(dimension.size.value_or(shape.rank() == 0 ? 1 : 224));
  }
  tare::Tensor picture(tare::DataType::float32, shape);
  std::ranges::fill(picture.values<float>(), 0.5F);

  for (const auto& [name, tensor] : session.run({{input.name, picture}})) {
    std::cout << name << ": " << name_of(tensor.type()) << ' ' << tensor.shape().to_string()
              << '\n';
  }
  std::cout << "peak memory: " << session.memory().peak_bytes << " bytes\n";
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) {
    std::cerr << "usage: run_model MODEL\n";
    return 2;
  }
  try {
    run(words[1]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
  return 0;
}
