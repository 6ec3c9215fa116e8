// Gathers a model's inputs from the files and shapes on the command line.
#pragma once

#include "core/graph/model.h"
#include "tools/commands/arguments.h"

namespace tare::internal {

struct CommandInputs {
  TensorMap tensors;
  /// The first picture among the files, at the size that the model gets it; else absent.
  Tensor picture;
  /// One for each array whose type was converted.
  std::vector<std::string> notes;
};

/// One request from all the files or, with --each, one from each. A file's content decides how it
/// is read. The notes go to standard error.
std::vector<CommandInputs> read_requests(const Model& model, const Arguments& arguments,
                                         const TensorFactory& memory);

/// Those of the files, those that --shape gives, and those that the model declares.
ShapeMap read_input_shapes(const Model& model, const Arguments& arguments,
                           const TensorFactory& memory);

/// Makes up the inputs that are still missing, the same way in every run. Floats lie in [0, 1) and
/// integers are 0 or 1, so that they are valid as indices and as masks.
void add_seeded_inputs(const Model& model, const Arguments& arguments, const TensorFactory& memory,
                       TensorMap& tensors);

}  // namespace tare::internal
