// Builds small models in memory, with seeded weights and inputs.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "core/run/program.h"

namespace tare::internal {

/// Evenly spread over [-1, 1).
Tensor random_tensor(const Shape& shape, std::mt19937& random);

class ModelBuilder {
 public:
  /// A float32 input that declares no shape.
  ValueId input(const Shape& shape);
  ValueId input(const Tensor& tensor);
  ValueId weight(const Shape& shape);
  ValueId constant(const Tensor& tensor);
  ValueId scalar(double value);
  ValueId integers(const Integers& values);

  /// Nodes are named by operator and position, as in "Conv0".
  ValueId node(const std::string& op, std::vector<ValueId> inputs, Attributes attributes = {});
  void output(ValueId value);

  /// Adds nodes as for the model, given a nested graph's inputs, and returns its outputs.
  using BodyBuilder = FunctionRef<std::vector<ValueId>(std::span<const ValueId> inputs)>;
  Graph body(std::string role, size_t input_count, BodyBuilder build);
  /// An If or a Loop.
  std::vector<ValueId> control(const std::string& op, std::vector<ValueId> inputs,
                               std::vector<Graph> bodies, size_t output_count);

  /// For what the other methods cannot build.
  Model& model() { return model_; }
  const TensorMap& inputs() const { return inputs_; }

  /// With the inputs' shapes as the expected ones, unless `options` has some.
  std::unique_ptr<Program> load(ProgramOptions options = {}) const;
  std::vector<Tensor> run(const ProgramOptions& options = {}) const {
    return load(options)->run(inputs_);
  }
  /// See oracle.h.
  std::vector<Tensor> run_plainly() const { return run_plainly(inputs_); }
  std::vector<Tensor> run_plainly(const TensorMap& inputs) const;

 private:
  Model model_;
  TensorMap inputs_;
  /// Those of other graphs than the one being built.
  size_t nodes_elsewhere_ = 0;
  std::mt19937 random_{1};  // NOLINT(cert-*): the same in every run.
};

/// A few layers, with weights to pack, scratch, and a shape that data decides.
ModelBuilder small_network();

/// The operators of the outermost graph, in order, without changes of layout.
std::vector<std::string> operators_of(const Program& program);

/// The worst error of any float32 element, as a share of its expected size plus a typical one in
/// its tensor, which allows for sums that cancel. It is infinite if the shapes differ, or if an
/// infinity or a NaN is not matched by the same.
double relative_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);

}  // namespace tare::internal
