// The rewrites between a checked model and its schedule. Each keeps the model's answers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

/// The nodes that are to give up speed for less memory (see Node::lean).
struct LeanNodes {
  bool everywhere = false;
  /// Or else, those that read one of these constants.
  std::set<ValueId> weights;
};

/// The largest weights that may be held whole.
struct WeightSizes {
  uint64_t table_bytes = 0;
  uint64_t panel_bytes = 0;
};

/// For each value, its shape if the inputs have their expected ones and data plays no part.
using ExpectedShapes = std::vector<std::optional<Shape>>;

struct Precision {
  /// For all nodes, unless it is float32.
  DataType type = DataType::float32;
  /// Otherwise, the nodes that the file has in 16 bits may go back to that type.
  bool follows_the_file = false;
  /// The names of those that stay in float32 either way.
  std::set<std::string> exact_nodes;
};

struct PassOptions {
  /// For the constants that passes read and make.
  TensorFactory memory;
  DeviceKind device = DeviceKind::cpu;
  /// Engines to take wherever they can serve, whatever their priority.
  std::vector<std::string> preferred_engines;
  /// False leaves out all but legalising and the choice of engines, precision and layouts.
  bool optimize = true;
  LeanNodes lean;
  Precision precision;
};

/// Runs the passes that hold for any shapes: those below, up to `mark_precision`.
void simplify(Model& model, const PassOptions& options);
/// Runs the rest. Afterwards every node but a view has an engine.
void specialise(Model& model, const ExpectedShapes& shapes, const PassOptions& options);

/// It is an error if a sequence or an optional stands where a tensor should, or the other way
/// round.
void check_containers(Model& model);

/// Reads the tensors of a sequence where they are made, if the graph says which they are.
void resolve_sequences(Model& model, const TensorFactory& memory);

/// Leaves only nodes that an engine can take: the others are widened to float32, or expanded. It
/// comes early, so that their parts are folded and fused like any other nodes.
void legalise(Model& model, const PassOptions& options);

/// Tells each random node its place among them. It comes before any is dropped or moved, so that
/// optimisation does not change the numbers that a seed gives.
void number_draws(Model& model);

/// Sets Node::is_overridden.
void mark_overrides(Model& model, const PassOptions& options);

/// Drops Identity, Concat of one input, Cast to the same type, and what a Loop hands on unchanged.
void remove_identities(Model& model);

/// Puts operators on integers in the place of those between DequantizeLinear and QuantizeLinear. It
/// comes before the weights' DequantizeLinear could be folded.
void recognise_quantized(Model& model, const PassOptions& options);

/// Lets products, convolutions and Gathers read weights of 16 bits or fewer as they are stored.
void keep_weights_small(Model& model, const PassOptions& options);

/// Replaces nodes whose inputs are all constant with their results, unless those are much larger.
/// If `wanted` is given, it folds only the nodes that pass that test.
void fold_constants(Model& model, const TensorFactory& memory,
                    bool (*wanted)(const Model& model, const Node& node) = nullptr);

/// Moves BatchNormalization, and Mul or Add by a constant for each channel, into a Conv's weights,
/// unless that would take the weights or the bias out of float32's range.
void fold_into_convolutions(Model& model, const TensorFactory& memory);

/// Turns the spelled-out forms of Gelu and LayerNormalization into those operators.
void recognise_composites(Model& model, const TensorFactory& memory);

/// For the CPU: a Gather of one position goes before a Transpose, so that each part is copied once
/// and its reader may do without the Transpose.
void pick_before_transposes(Model& model);

/// Takes the Shape of a Transpose from its input, so that the Transpose may be merged away.
void measure_before_transposes(Model& model);

/// Puts one operator in the place of each of the exporters' idioms (see idioms/idiom.h).
void recognise_idioms(Model& model, const PassOptions& options);

/// Lets ScatterElements read its indices before they are expanded.
void skip_expanded_indices(Model& model);

/// Lets a Loop append to a carried value that its body only joins something on to.
void append_in_loops(Model& model, const TensorFactory& memory);

void remove_dead_code(Model& model);

/// If a graph's branches take turns, lets each run as far as it can before the next.
void order_by_branch(Model& model);

/// For a model as the file has it. It is an error if it lacks a node that is named.
void check_precision(const Model& model, const Precision& precision);

/// Sets Node::precision.
void mark_precision(Model& model, const Precision& precision);

/// Only for a model that does not fit otherwise, between `simplify` and `specialise`.
void cut_weights(Model& model, const WeightSizes& most);

void choose_engines(Model& model, const ExpectedShapes& shapes, const PassOptions& options);

/// Merges a bias, a residual and an activation into the node before, if its engine accepts them.
void fuse_epilogues(Model& model, const ExpectedShapes& shapes, const TensorFactory& memory);

/// For the CPU: merges a depthwise Conv with its 1x1 neighbours, to run a few rows at a time.
void fuse_separable_convolutions(Model& model, const ExpectedShapes& shapes);

/// For the CPU: a MatMul of batches takes in the Transposes of its operands.
void read_transposes_in_place(Model& model);

/// For the CPU: a 1x1 Conv takes in a Concat of channels.
void read_concats_in_place(Model& model);

/// Stores values in 16 bits where precision/policy.h allows, and adds the Casts that this takes.
void assign_precision(Model& model, const PassOptions& options);

/// Sets Node::may_chain.
void mark_chains(Model& model);

/// Gives each value the layout that its maker writes, and reorders it where a reader needs another.
void assign_layouts(Model& model, const ExpectedShapes& shapes, DeviceKind device);

/// Sets Value::decides_shape.
void mark_shape_sources(Model& model);

}  // namespace tare::internal
