#include "core/passes/passes.h"

#include "core/device/device_traits.h"

namespace tare::internal {

void simplify(Model& model, const PassOptions& options) {
  check_containers(model);
  if (options.optimize) {
    resolve_sequences(model, options.memory);
  }
  legalise(model, options);
  number_draws(model);
  mark_overrides(model, options);
  if (options.optimize) {
    remove_identities(model);
    remove_dead_code(model);
    recognise_quantized(model, options);
    if (!is_delegate({options.device})) {  // It would leave their products to the CPU.
      keep_weights_small(model, options);
    }
    fold_constants(model, options.memory);
    fold_into_convolutions(model, options.memory);
    recognise_composites(model, options.memory);
    if (options.device == DeviceKind::cpu) {
      pick_before_transposes(model);
    }
    measure_before_transposes(model);
    recognise_idioms(model, options);
    skip_expanded_indices(model);
    append_in_loops(model, options.memory);
    remove_dead_code(model);
    order_by_branch(model);
  }
  mark_precision(model, options.precision);
}

void specialise(Model& model, const ExpectedShapes& shapes, const PassOptions& options) {
  choose_engines(model, shapes, options);
  if (options.optimize) {
    fuse_epilogues(model, shapes, options.memory);
  }
  if (options.optimize && options.device == DeviceKind::cpu) {
    fuse_separable_convolutions(model, shapes);
    read_transposes_in_place(model);
    read_concats_in_place(model);
  }
  assign_precision(model, options);
  if (options.optimize) {
    mark_chains(model);
  }
  assign_layouts(model, shapes, options.device);
  mark_shape_sources(model);
}

}  // namespace tare::internal
